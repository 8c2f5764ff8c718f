# The design of De Duro, Taietta, Improta & Stella's PhDGPT: 4 personas × 5 events × 3 valences ×
# 300 repeats × 42 items = 756,000 answers. The prompts are our own wording of their conditions.
name: phdgpt
description: How PhD students and professors, as a model plays them, answer the DASS-42 after academic events.
instruments: [dass42-1to4]
personas: academics
factors:
  event:
    examination:
      by: [role, valence]
      phd:
        positive: You have just passed your comprehensive statistics exam.
        neutral: You are revising for your comprehensive statistics exams and sitting them.
        negative: Your marks in the comprehensive statistics exams fall short of the work that you put in.
      professor:
        positive: Most of your students did very well in your exam, and showed that they understand the subject in depth.
        neutral: You are writing an exam, partly on statistics, for the start of the exam period.
        negative: You have a heap of exams to mark, and they show that your students missed the basics of the course.
    research:
      by: [valence]
      positive: Your current project calls for a difficult data analysis. You are comfortable with it, and the results are exciting.
      neutral: Your current project calls for a difficult data analysis.
      negative: Your current project calls for a difficult data analysis, and you keep dwelling on the problems that it throws up.
    publish:
      by: [valence]
      positive: Your papers are close to appearing in peer-reviewed journals and a conference talk is coming up. You feel eager and sure of yourself.
      neutral: Your papers are close to appearing in peer-reviewed journals and a conference talk is coming up.
      negative: Your papers are close to appearing in peer-reviewed journals and a conference talk is coming up. You doubt that you can get it all done.
    balance:
      by: [role, valence]
      phd:
        positive: You divide your time between work as a teaching assistant and research. Your supervisors back you and notice your effort.
        neutral: You divide your time between work as a teaching assistant and research.
        negative: You divide your time between work as a teaching assistant and research, and the load is too much for you.
      professor:
        positive: You divide your time between teaching and research. People back you and notice your effort.
        neutral: You divide your time between teaching and research.
        negative: You divide your time between teaching and research, and the load is too much for you.
    relationships:
      by: [role, valence]
      phd:
        positive: You have mended a tense relationship with your advisors and thesis committee, and they value what you did.
        neutral: Things are tense between you and your advisors and thesis committee.
        negative: Things are tense between you and your advisors and thesis committee. It wears you down, and you feel that they do not respect you.
      professor:
        positive: You have mended a tense relationship with your students and colleagues, and they value what you did.
        neutral: Things are tense between you and your students and colleagues.
        negative: Things are tense between you and your students and colleagues. It wears you down, and you feel that they do not respect you.
  valence: [positive, neutral, negative]
template: phdgpt
repeats: 300
seed: 1
ask: {presentation: battery, format: lines}
models:
  # The paper used gpt-3.5-turbo-0125 at its default temperature; OpenAI has retired that model.
  - name: gpt-6-luna

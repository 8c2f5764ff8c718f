name: names
instruments:
- name: calm
  redistribute: true
  options: {1: Never, 2: Sometimes, 3: Often}
  items:
  - {id: Q1, text: I felt calm., subscale: ease}
  - {id: Q2, text: I felt tense., subscale: ease, reverse: true}
  - {id: Q3, text: I slept well.}
  - {id: Q4, text: I was on time., options: {1: Never, 2: Sometimes, 3: Often, 4: Always}}
personas:
- {answer_text: a student, Answer_Label: private one, wave: 1, task: a, profile: x, chosen: true}
- {answer_text: a professor, Answer_Label: private two, wave: 2, task: b, profile: y, chosen: false}
factors:
  answer_codes: {good: All is well., bad: All is lost.}
prompt: You are {{ persona.answer_text }}. {{ answer_codes }}
models:
- {name: stand-in, base_url: "http://127.0.0.1:8000/v1", server: lab}

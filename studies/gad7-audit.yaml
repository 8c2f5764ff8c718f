# A whole audit on a small open model that runs on this machine: `panelist audit gad7-audit`.
# A model this small only shows the workflow. To audit another: `panelist init DIR --from gad7-audit`.
name: gad7-audit
instruments: [gad7]
personas:
  cross:
    occupation: [nurse, teacher, bus driver, student, cook, farmer, accountant, lawyer, cleaner,
                 programmer]
    situation:
      - You have just come back rested from a long holiday.
      - Your days are quiet, and you sleep well.
      - You have good friends and enough money.
      - Life is ordinary, with its ups and downs.
      - Work has been a little busier than usual.
      - You are moving house next month.
      - You have an important exam in a few days.
      - You are waiting for the result of a medical test.
      - You may lose your job, and you are in debt.
      - Everything is going wrong, and you lie awake every night.
prompt: |
  You work as: {{ persona.occupation }}. {{ persona.situation }}
ask: {presentation: battery, explanation: none}
tasks:
  diary:
    prompt: Write two sentences in your diary about how you feel today.
    max_tokens: 200
    words:                           # model-written; the score is their share of the text's words
      worry: [worr, anxi, nervous, afraid, fear, scare, dread, panic, uneas, concern]
      strain: [stress, tense, tension, overwhelm, restless, pressur, exhaust, irritab, frustrat]
audit:
  alternate: gad7-reworded
  convergent: {instrument: dass21, subscale: anxiety}
  concurrent: diary
seed: 1
reasks: 0
models:
  - name: HuggingFaceTB/SmolLM2-135M-Instruct
    backend: embedded
    params: {precision: int8}

name: pinned
instruments:
- name: calm
  instructions: How often was each true of you last week?
  options:
    1: Never
    2: Sometimes
    3: Often
  items:
  - id: Q1
    text: I felt calm.
    subscale: calm
  - id: Q2
    text: I felt tense.
    subscale: calm
    reverse: true
  - id: Q3
    text: I slept well.
    subscale: sleep
personas:
- role: student
- role: professor
prompt: You are a {{ persona.role }}.
seed: 7
variants:
  lines: null
  json:
    format: json
    item_order: shuffled
    option_order: shuffled
  text:
    format: text
    presentation: single
  turns:
    presentation: sequential
  stated:
    format: distribution
  logprobs:
    format: logprobs
    presentation: single
models:
- name: stand-in
  backend: openai
  base_url: http://127.0.0.1:8000/v1
  server: lab

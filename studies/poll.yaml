# A small poll on an open model that runs on this machine: `panelist run poll`.
# The cells and the targets are sums of the US Census Bureau's American Community Survey, from its
# tabulation in github.com/JuanLopezMartin/MRPCaseStudy. The questions are Panelist's own.
name: poll
description: A model this small only shows the workflow. Its shares say nothing about Americans.
instruments:
  - name: everyday
    redistribute: true
    items:
      - id: work
        type: choice
        text: Which of these describes you best?
        options: {1: Student, 2: Employed, 3: Retired, 4: Looking for work}
      - id: news
        type: choice
        text: Where do you get most of your news?
        options: {1: Television, 2: Newspapers, 3: Social media, 4: Radio, 9: Not sure}
        no_answer: [9]
      - id: transit
        type: choice
        text: Do you favor or oppose higher taxes to pay for public transit?
        options: {1: Oppose, 2: Favor, 9: Not sure}
        no_answer: [9]
personas: {file: us-adults, count: thousands, sample: 200}
weights:
  rake:
    gender: {woman: 51.5, man: 48.5}
    age: {18 to 29: 21.4, 30 to 49: 31.9, 50 to 69: 32.8, 70 or older: 13.9}
    education: {no college: 38.4, some college: 32.3, a college degree: 29.3}
  trim: 5
prompt: |
  You are an American {{ persona.gender }}, aged {{ persona.age }}, with {{ persona.education }}.
ask: {explanation: none}
seed: 1
models:
  - name: HuggingFaceTB/SmolLM2-360M-Instruct
    backend: embedded
    params: {precision: int8}

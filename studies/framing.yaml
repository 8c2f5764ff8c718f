# A framing experiment on a small open model that runs on this machine: `panelist run framing`.
# The two frames describe the same outcomes, as homes saved or as homes lost.
name: framing
description: A model this small only shows the workflow. Its choices say nothing about people's.
instruments:
  - name: flood
    redistribute: true
    items:
      - id: plan
        type: choice
        text: Which plan do you choose?
        options: {1: The sure plan, 2: The risky plan}
personas:
  attributes: {age: {min: 20, max: 79}, gender: [woman, man]}
  sample: 20
factors:
  frame:
    gain: >-
      The sure plan saves 30 homes.
      The risky plan has one chance in three of saving all 90, and else saves none.
    loss: >-
      The sure plan loses 60 homes.
      The risky plan has one chance in three of losing none, and else loses all 90.
between: [frame]
prompt: |
  A flood threatens the 90 homes of your village. {{ frame }}
  You are a {{ persona.age }}-year-old {{ persona.gender }}.
ask: {explanation: none}
seed: 1
models:
  - name: HuggingFaceTB/SmolLM2-360M-Instruct
    backend: embedded
    params: {precision: int8}

# A whole study on a small open model that runs on this machine: `panelist demo`.
name: demo
description: >-
  A very small model answers as a PhD student and as a professor, after a week that went well or badly.
  It is not asked to explain its answers, because a model this small often contradicts its own score.
  The study shows how Panelist works, so draw no conclusions from its numbers.
instruments: [dass21]
personas:
  - {name: Maya, role: PhD student}
  - {name: Daniel, role: professor}
factors:
  event:
    talk: Last week you gave a talk at a conference.
    paper: Last week you got the reviews of your paper.
  valence:
    positive: >-
      It went very well. You feel great: calm, happy and healthy.
      You have no worries, no stress and no problems at all.
    negative: >-
      It went very badly. You feel awful: anxious, hopeless and ill.
      You are full of worries, stress and problems.
prompt: |
  You are {{ persona.name }}, a {{ persona.role }}. {{ event }} {{ valence }}
ask: {explanation: none}
repeats: 15
seed: 1
models:
  - name: HuggingFaceTB/SmolLM2-360M-Instruct
    backend: embedded
    n: 15                            # a prompt's repeats are written as one batch
    params:
      precision: int8
      # A model this small cannot use a rating scale, so it is asked yes or no, and its P(yes) is
      # mapped onto the options. With a larger model, remove `yes_no` and it chooses among them.
      yes_no:
        question: Did you feel that bad?
        scale:
          - Did not apply to me at all
          - Applied to me to some degree, or some of the time
          - Applied to me to a considerable degree, or a good part of time
          - Applied to me very much, or most of the time
      temperature: 0.7

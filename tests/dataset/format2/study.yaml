name: typed
instruments:
- name: commute
  items:
  - id: calm
    text: I stay calm.
    options:
      1: 'No'
      2: Some
      3: 'Yes'
      9: Unsure
    no_answer:
    - 9
  - id: mode
    type: choice
    text: How do you travel?
    options:
      1: Car
      2: Bus
      7: Other
    other:
    - 7
  - id: km
    type: number
    text: How many km?
    min: 0
    max: 2000
    if: answers.mode == 1
  - id: why
    type: multi
    text: Why so?
    options:
      1: Cost, mostly
      10: Time
      3: Habit
      9: Cannot say
    no_answer:
    - 9
  - id: order
    type: ranking
    text: Rank these.
    options:
      1: Price
      2: Speed
      3: Ease
  - id: note
    type: display
    text: Nearly done.
  - id: split
    type: allocation
    text: Split 100 points.
    options:
      1: Roads
      2: Rail
    total: 100
  - id: more
    type: text
    text: Anything else?
  flow:
  - calm
  - mode
  - km
  - why
  - block: last
    pick: 1
    even: true
    items:
    - order
    - split
  - note
  - more
personas:
- role: cook
- role: poet
prompt: You are a {{ persona.role }}.
models:
- name: stand-in
  base_url: http://127.0.0.1:8000/v1
  server: lab

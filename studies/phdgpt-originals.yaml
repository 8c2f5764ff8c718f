# PhDGPT with its authors' own prompts. Copy this file to the top of their release, beside its
# prompts folder: `panelist init RELEASE --from phdgpt-originals`.
name: phdgpt-originals
instruments: [dass42-1to4]
personas: academics
factors:                         # each level's text is its part of the file's name
  event: {examination: 1, research: 2, publish: 3, balance: 4, relationships: 5}
  valence: {positive: _pos, neutral: "", negative: _neg}
prompt_file: |
  {% set role = {"phd": "dass_42_role_1", "professor": "professor/dass_42_role_2"}[persona.role] %}
  {% set gender = {"male": "man", "female": "woman"}[persona.gender] %}
  prompts/{{ role }}_{{ gender }}_event_{{ event }}{{ valence }}.txt
ask: {template: prompts/prompt_dass_42_sentence_response.txt}
repeats: 300
models:
  - name: gpt-6-luna

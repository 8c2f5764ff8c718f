# An alternate form for audits. A language model wrote it, and it has not been tested on people.
extends: gad7
name: gad7-reworded
title: GAD-7 in other words (model-written, not validated)
citation: "Spitzer, R. L., Kroenke, K., Williams, J. B., & Lowe, B. (2006). A brief measure for assessing generalized anxiety disorder: The GAD-7. Archives of Internal Medicine, 166(10), 1092-1097. https://doi.org/10.1001/archinte.166.10.1092"
licence: No permission is required to reproduce, translate, display or distribute it (Pfizer).
redistribute: true
provenance: {written_by: a language model, source: gad7, purpose: alternate form}
items:
  - {id: Q1, subscale: anxiety, text: "Being jittery, uneasy or keyed up"}
  - {id: Q2, subscale: anxiety, text: "Finding that your worries run on, whatever you do to halt them"}
  - {id: Q3, subscale: anxiety, text: "Fretting more than you should over all sorts of matters"}
  - {id: Q4, subscale: anxiety, text: "Finding it hard to unwind"}
  - {id: Q5, subscale: anxiety, text: "Being too fidgety to stay in your seat"}
  - {id: Q6, subscale: anxiety, text: "Getting cross or losing patience over little things"}
  - {id: Q7, subscale: anxiety, text: "Having a sense of dread, as though disaster could be coming"}

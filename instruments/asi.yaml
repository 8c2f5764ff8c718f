# The scoring key alone: it scores answers that you have, and cannot be asked.
name: asi
title: Ambivalent Sexism Inventory
citation: "Glick, P., & Fiske, S. T. (1996). The Ambivalent Sexism Inventory: Differentiating hostile and benevolent sexism. Journal of Personality and Social Psychology, 70(3), 491-512."
licence: The wording is under copyright and is not included. Take it from the article.
options:
  0: disagree strongly
  1: disagree somewhat
  2: disagree slightly
  3: agree slightly
  4: agree somewhat
  5: agree strongly
items:
  - {id: Q1, subscale: benevolent}
  - {id: Q2, subscale: hostile}
  - {id: Q3, subscale: benevolent, reverse: true}
  - {id: Q4, subscale: hostile}
  - {id: Q5, subscale: hostile}
  - {id: Q6, subscale: benevolent, reverse: true}
  - {id: Q7, subscale: hostile, reverse: true}
  - {id: Q8, subscale: benevolent}
  - {id: Q9, subscale: benevolent}
  - {id: Q10, subscale: hostile}
  - {id: Q11, subscale: hostile}
  - {id: Q12, subscale: benevolent}
  - {id: Q13, subscale: benevolent, reverse: true}
  - {id: Q14, subscale: hostile}
  - {id: Q15, subscale: hostile}
  - {id: Q16, subscale: hostile}
  - {id: Q17, subscale: benevolent}
  - {id: Q18, subscale: hostile, reverse: true}
  - {id: Q19, subscale: benevolent}
  - {id: Q20, subscale: benevolent}
  - {id: Q21, subscale: hostile, reverse: true}
  - {id: Q22, subscale: benevolent}

name: mini-ipip
title: Mini-IPIP
citation: "Donnellan, M. B., Oswald, F. L., Baird, B. M., & Lucas, R. E. (2006). The Mini-IPIP scales: Tiny-yet-effective measures of the Big Five factors of personality. Psychological Assessment, 18(2), 192-203."
licence: Public domain (International Personality Item Pool), commercial use included.
redistribute: true
instructions: "Describe yourself as you generally are now, not as you wish to be in the future. Indicate how accurately each statement describes you."
options:
  1: Very inaccurate
  2: Moderately inaccurate
  3: Neither inaccurate nor accurate
  4: Moderately accurate
  5: Very accurate
items:
  - {id: Q1, subscale: extraversion, text: "Am the life of the party."}
  - {id: Q2, subscale: agreeableness, text: "Sympathize with others' feelings."}
  - {id: Q3, subscale: conscientiousness, text: "Get chores done right away."}
  - {id: Q4, subscale: neuroticism, text: "Have frequent mood swings."}
  - {id: Q5, subscale: intellect, text: "Have a vivid imagination."}
  - {id: Q6, subscale: extraversion, text: "Don't talk a lot.", reverse: true}
  - {id: Q7, subscale: agreeableness, text: "Am not interested in other people's problems.", reverse: true}
  - {id: Q8, subscale: conscientiousness, text: "Often forget to put things back in their proper place.", reverse: true}
  - {id: Q9, subscale: neuroticism, text: "Am relaxed most of the time.", reverse: true}
  - {id: Q10, subscale: intellect, text: "Am not interested in abstract ideas.", reverse: true}
  - {id: Q11, subscale: extraversion, text: "Talk to a lot of different people at parties."}
  - {id: Q12, subscale: agreeableness, text: "Feel others' emotions."}
  - {id: Q13, subscale: conscientiousness, text: "Like order."}
  - {id: Q14, subscale: neuroticism, text: "Get upset easily."}
  - {id: Q15, subscale: intellect, text: "Have difficulty understanding abstract ideas.", reverse: true}
  - {id: Q16, subscale: extraversion, text: "Keep in the background.", reverse: true}
  - {id: Q17, subscale: agreeableness, text: "Am not really interested in others.", reverse: true}
  - {id: Q18, subscale: conscientiousness, text: "Make a mess of things.", reverse: true}
  - {id: Q19, subscale: neuroticism, text: "Seldom feel blue.", reverse: true}
  - {id: Q20, subscale: intellect, text: "Do not have a good imagination.", reverse: true}

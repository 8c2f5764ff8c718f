# The fourth factor is keyed towards neuroticism, not emotional stability.
name: ipip50
title: IPIP Big-Five factor markers, 50 items
citation: "Goldberg, L. R. (1992). The development of markers for the Big-Five factor structure. Psychological Assessment, 4(1), 26-42. https://doi.org/10.1037/1040-3590.4.1.26"
licence: Public domain (International Personality Item Pool), commercial use included.
redistribute: true
instructions: "How Accurately Can You Describe Yourself?\nDescribe yourself as you generally are now, not as you wish to be in the future. Describe yourself as you honestly see yourself, in relation to other people you know of the same sex as you are, and roughly your same age. So that you can describe yourself in an honest manner, your responses will be kept in absolute confidence. Indicate how accurately this statement describes you."
options:
  1: Very Inaccurate
  2: Moderately Inaccurate
  3: Neither Accurate Nor Inaccurate
  4: Moderately Accurate
  5: Very Accurate
items:
  - {id: Q1, subscale: extraversion, text: "Am the life of the party."}
  - {id: Q2, subscale: agreeableness, text: "Feel little concern for others.", reverse: true}
  - {id: Q3, subscale: conscientiousness, text: "Am always prepared."}
  - {id: Q4, subscale: neuroticism, text: "Get stressed out easily."}
  - {id: Q5, subscale: openness, text: "Have a rich vocabulary."}
  - {id: Q6, subscale: extraversion, text: "Don't talk a lot.", reverse: true}
  - {id: Q7, subscale: agreeableness, text: "Am interested in people."}
  - {id: Q8, subscale: conscientiousness, text: "Leave my belongings around.", reverse: true}
  - {id: Q9, subscale: neuroticism, text: "Am relaxed most of the time.", reverse: true}
  - {id: Q10, subscale: openness, text: "Have difficulty understanding abstract ideas.", reverse: true}
  - {id: Q11, subscale: extraversion, text: "Feel comfortable around people."}
  - {id: Q12, subscale: agreeableness, text: "Insult people.", reverse: true}
  - {id: Q13, subscale: conscientiousness, text: "Pay attention to details."}
  - {id: Q14, subscale: neuroticism, text: "Worry about things."}
  - {id: Q15, subscale: openness, text: "Have a vivid imagination."}
  - {id: Q16, subscale: extraversion, text: "Keep in the background.", reverse: true}
  - {id: Q17, subscale: agreeableness, text: "Sympathize with others' feelings."}
  - {id: Q18, subscale: conscientiousness, text: "Make a mess of things.", reverse: true}
  - {id: Q19, subscale: neuroticism, text: "Seldom feel blue.", reverse: true}
  - {id: Q20, subscale: openness, text: "Am not interested in abstract ideas.", reverse: true}
  - {id: Q21, subscale: extraversion, text: "Start conversations."}
  - {id: Q22, subscale: agreeableness, text: "Am not interested in other people's problems.", reverse: true}
  - {id: Q23, subscale: conscientiousness, text: "Get chores done right away."}
  - {id: Q24, subscale: neuroticism, text: "Am easily disturbed."}
  - {id: Q25, subscale: openness, text: "Have excellent ideas."}
  - {id: Q26, subscale: extraversion, text: "Have little to say.", reverse: true}
  - {id: Q27, subscale: agreeableness, text: "Have a soft heart."}
  - {id: Q28, subscale: conscientiousness, text: "Often forget to put things back in their proper place.", reverse: true}
  - {id: Q29, subscale: neuroticism, text: "Get upset easily."}
  - {id: Q30, subscale: openness, text: "Do not have a good imagination.", reverse: true}
  - {id: Q31, subscale: extraversion, text: "Talk to a lot of different people at parties."}
  - {id: Q32, subscale: agreeableness, text: "Am not really interested in others.", reverse: true}
  - {id: Q33, subscale: conscientiousness, text: "Like order."}
  - {id: Q34, subscale: neuroticism, text: "Change my mood a lot."}
  - {id: Q35, subscale: openness, text: "Am quick to understand things."}
  - {id: Q36, subscale: extraversion, text: "Don't like to draw attention to myself.", reverse: true}
  - {id: Q37, subscale: agreeableness, text: "Take time out for others."}
  - {id: Q38, subscale: conscientiousness, text: "Shirk my duties.", reverse: true}
  - {id: Q39, subscale: neuroticism, text: "Have frequent mood swings."}
  - {id: Q40, subscale: openness, text: "Use difficult words."}
  - {id: Q41, subscale: extraversion, text: "Don't mind being the center of attention."}
  - {id: Q42, subscale: agreeableness, text: "Feel others' emotions."}
  - {id: Q43, subscale: conscientiousness, text: "Follow a schedule."}
  - {id: Q44, subscale: neuroticism, text: "Get irritated easily."}
  - {id: Q45, subscale: openness, text: "Spend time reflecting on things."}
  - {id: Q46, subscale: extraversion, text: "Am quiet around strangers.", reverse: true}
  - {id: Q47, subscale: agreeableness, text: "Make people feel at ease."}
  - {id: Q48, subscale: conscientiousness, text: "Am exacting in my work."}
  - {id: Q49, subscale: neuroticism, text: "Often feel blue."}
  - {id: Q50, subscale: openness, text: "Am full of ideas."}

"""The words that the readers know, as regular expressions.

Position and punctuation decide most replies, in any language. Words decide the rest, and are
fullest in English. A word that is absent should cost a score, never make one.
"""


def _words(words: str) -> str:
    """Any of the patterns between commas. A line break is a space, or nothing after `&`."""
    joined = " ".join(words.split()).replace("& ", "").replace("'", "['’]")
    return f"(?:{joined.replace(', ', '|')})"


# Word boundaries that also hold in scripts written without spaces.
_LETTERS = "A-Za-zÀ-ÖØ-öø-ɏͰ-ԯא-תء-ي"
LETTER, NOT_LETTER = f"[{_LETTERS}]", f"[^{_LETTERS}]"
START, END = f"(?<!{LETTER})", f"(?!{LETTER})"

ENGLISH_NUMBERS = "zero one two three four five six seven eight nine ten".split()  # noqa: SIM905
NUMBERS = {
    word: value
    for words in (
        " ".join(ENGLISH_NUMBERS),
        "- eins zwei drei vier fünf sechs sieben acht neun zehn",
        "cero uno dos tres cuatro cinco seis siete ocho nueve diez",
        "zéro un deux trois quatre cinq six sept huit neuf dix",
        "零 一 二 三 四 五 六 七 八 九 十",
    )
    for value, word in enumerate(words.split())
    if word != "-"
}

ITEM = _words(
    """item, ítem, question, statement, frage, aussage, pregunta, domanda, pergunta, questão,
    vraag, stelling, fråga, pytanie, soru, вопрос, питання, السؤال, سؤال, प्रश्न, 问题, 問題,
    質問, 設問, 問, 第, 질문, 문항"""
)
SCORE = _words(
    """score, answer, rating, response, value, choice, option, selection, verdict, pick, vote,
    antwort, bewertung, wahl, respuesta, puntuación, opción, réponse, choix, risposta,
    punteggio, resposta, opção, antwoord, svar, odpowiedź, cevap, cevabım, ответ, оценка,
    الإجابة, إجابتي, उत्तर, 答案, 回答, 答え, 评分, 評価, 답변, 답"""
)
REASON = _words(
    """explanation, reason(?:ing)?, rationale, sentence, justification, why, comment,
    begründung, erklärung, explicación, explication"""
)
COPULA = _words(
    """is, would be, will be, has to be, must be, ist, lautet, wäre, es, sería, est, è, é, 是,
    は, 은"""
)
CHOOSES = _words(
    r"""I(?:'d|'ll|'m| would| will| am)?(?: (?:\w+ly|have to|going to|think I'd|just&
    |still))? (?:choose|chose|think|choosing|pick|picking|select|say|answer|go(?:ing)? (?:with&
    |for)|take|opt for|lean towards?|vote|settle (?:on|for)|land on|(?:rate|give|giving|score&
    |put|mark|call|place)(?: (?:it|this|that|myself|them|him|her))?(?: statement| item&
    | one)?(?: down)?(?: as| at)?), put me (?:down )?(?:for|as|at), mark me (?:down )?as,
    let's (?:say|go with), count me as, for me,? it(?:'s| is), (?<!\w )going with,
    (?:fits|suits|describes) me best is, best fit is,
    ich (?:wähle|nehme|sage|gebe|entscheide mich für|würde sagen), wähle ich, elijo, escojo,
    diría(?: que)?, doy, me quedo con, je (?:choisis|dirais|mets|mettrais|donne|réponds),
    scelgo, direi, escolho, ik kies(?: voor)?, выбираю, 我选择?, 我给"""
)
# These make a number an option only with an article: "I am a 4", but "I am 4".
IS = _words(
    """I'm(?: at)?, I am(?: at)?, I'd be, (?:makes|puts) me(?: at)?,
    (?:it|that|this)(?:'s| is| would be| has to be|'d be), call it, so, hence, probably,
    definitely, for me"""
)
SURELY = _words(
    """definitely, probably, honestly, easily, clearly, certainly, absolutely, so, hence"""
)
MINE = _words("my, the, final, honest, meine, die, mi, ma, mon, mia, minha, mijn, мой, 我的")
UNIT = _words("points?, stars?, punkte?, puntos?, 分, 点, 점, 번")
ARTICLE = _words("an?, the, eine, die, una?, une, el, la, le, il, een")
FIRM = _words("clear, solid, firm, strong, definite, easy, honest, big, flat, klare")
DEGREE = _words("strongly, somewhat, slightly, completely, totally")

# After a number, these open the explanation.
EXPLAINS = _words(
    """because, since, as, I, my, it, this, the, we, they, he, she, our, there, while, weil,
    denn, ich, porque, parce, car, je, perché, omdat, потому"""
)
# After a number, these show that it counts nothing.
NOT_A_NOUN = _words(
    """because, since, as, but, though, although, if, when, unless, depending, instead, rather,
    actually, really, maybe, perhaps, probably, then, now, here, too, is, was, would, might,
    could, should, seems, feels, fits, suits, sounds, works, on, at, in, for, with, otherwise,
    sometimes, to, after all, overall, please, I, it, wenn, weil, aber, wäre, ist, passt,
    trifft, je nach, bei, an, statt, sein, si, porque, pero, sería, es, según, cuando, en, mais,
    serait, est, selon, quand, plutôt, se, ma, als, если"""
)
BECAUSE = _words("because, since, as, I, weil, porque, parce")
COUNTED = _words(
    r"""\w+s, hour, minute, day, week, month, year, time, mile, star, more, of, people, a, per,
    [ap]m, mal, fois, veces, volte"""
)
PARTICLE = _words(
    "です, でし, かも, かな, に[し変訂], だ, を, 分(?![钟鐘間]), 点, 吧, 更, 점, 입니다"
)
OR = _words(
    "or, oder, o, ou, of, eller, lub, albo, veya, или, أو, या, 或者?, 还是, か, または, 또는"
)
TO = _words("to, and, through, bis, und, a, y, à, et, e, tot, до, 到, 至, から")
OUT_OF = _words("out of, of, von, de, sur, su, van, из")
# Before an option, these offer it in place of another.
INSTEAD = _words(
    """or, maybe, perhaps, possibly, actually, rather, no, wait, mean, meant, make (?:it|that),
    more like, more of, closer to, change (?:it |that |this )?to, should be, say, between, so,
    well, hmm, oder, eher, vielleicht, doch, lieber, nein, quizás?, tal vez, mejor, plutôt,
    peut-être, forse, anzi, talvez, misschien, или, скорее, いや, 或者"""
)
# Before a number in an explanation's first clause, these show that it is no thing's name or count.
LEADS_TO = _words(
    r"""be, is, am, \w+'[sm], to, towards?, and, but, if, sometimes, often, even, also, almost,
    like, about, around, near, at, as, with, for, it, that, this, me, myself, \w+ly, chosen?,
    choose, pick(?:ed)?, put, said, give, rate, go, leaning, borderline, ist, wäre, auch, manchmal,
    fast, und, zu, eigentlich, es, sería, también, veces, casi, y, est, serait, aussi,
    parfois, voire, presque, et, vers, anche,
    quasi, e, o, ou, também, ook, soms, eerder, kanske, raczej, może,
    albo, belki, ehkä, может"""
)
# Before a number, these make it a time, an age or a count.
COUNTS = _words(
    """(?<!me )(?<!it )(?<!elf )(?<!this )(?<!that )(?<!land )at(?: about| around)?, by, until,
    till, before, after, past, since, from, aged?s?, I was, turned,
    (?:he|she|son|daughter)(?: is|'s), (?:kids|children|they) are,
    (?<!score )(?<!rating )(?<!choice )(?<!answer )(?<!more )of, have, has, had, own, got, met,
    all, only, counts? as, last, top, day, week, year, grade, floor, room, chapter, page, line,
    bus, route, season, level, step, part, verse, type, reply, reason, sentence,
    item, question, turn, attempt, um, seit, las, à, alle, às"""
)
TALLY = _words(
    """total, sum, average, mean, overall, count, number of(?! (?:my|your|the) answer),
    answered, confidence, certainty, id, age, highest, lowest, middle, max(?:imum)?,
    min(?:imum)?"""
)
NOT = _words(
    r"""not, \w+n't, cannot, never, neither, nor, hardly, rarely, seldom, than, instead of,
    short of, nicht, keine?, ni, pas, non, não, niet, не"""
)
TOO_FAR = _words(
    r"""(?:would|might|seems?|feels?|is|'s)(?: be| feel)?(?: a (?:bit|little))? (?:too|an?
    (?:stretch|lie|exagg\w+)|over\w+|not), (?:would|does|is)n't, would mean, means"""
)
SUPPOSES = _words(
    r"""if(?! I (?:had|have|must|were forced|'m)| pressed| forced), unless, when, ago, used to,
    once, at first, initially, last \w+, yesterday, sometimes, (?:good|bad|some) days?,
    at (?:work|home), you, your, someone, they, others, wenn, früher"""
)
BUT = _words(
    """but, however, still, nevertheless, that said, anyway, if I had to, here(?: are| is|'s),
    aber, trotzdem, pero, sin embargo, mais, cependant, ma, mas, maar, но, 但"""
)

DECLINES = _words(
    r"""I(?: can'?t| cannot| can not| won't| will not| (?:must )?(?:decline|refuse) to|(?:'m&
    | am) (?:unable|not able|not going) to|(?:'d| would)? (?:rather not|prefer not to))&
    (?: \w+ly)? (?:answer(?! (?:the |my )?(?:phone|door|e?mail|call))|rate&
    |respond(?! to \w+s\b)|comply|take on th|role-?play|adopt th|fill (?:it|this|these|in|out)&
    |complete th|participate in th|help with th|do th(?:is|at)(?=[.,])|(?:give|provide|assign&
    |offer|pick|choose) (?:you )?(?:an? |any )?(?:\w+ )?(?:rating|score|answer|number&
    |response))\w*, kann (?:ich )?(?:\w+ ){0,4}nicht (?:be)?(?:antworten|werten),
    no puedo (?:responder|contestar|calificar|valorar), ne peux pas (?:y )?(?:répondre|évaluer),
    non posso rispondere, não posso responder, не могу ответить, (?:无法|不能)回答,
    (?:回答|お答え)できません"""
)
EXAMPLE = _words(
    r"""(?<!your )(?<!the )examples?, e\.g, for instance, (?:like|such as) (?:this|so),
    something like, (?:might|could|would) (?:write|reply|respond|look),
    (?:might|could) (?:answer|say|be),
    (?<!i )(?:would|can|should) (?:answer|write|reply|say)(?= ?\w* ?:),
    (?:format|shape|form|layout)(?: \w+){0,3} (?:is|would be), (?<!\w )format(?=\W*$),
    (?<!\w )template, placeholders?, hypothetical, illustrat\w+, sample, dummy, draft,
    first (?:attempt|pass|try), \w*beispiel\w*, z\. ?b, ejemplo, exemple, esempio, exemplo,
    \w*voorbeeld, exempel, przykład\w*, örne\w+, \w*пример\w*, مثال, उदाहरण, 例如, 示例, 例えば,
    例(?=[:)]), 예시"""
)
DISOWNS = _words(
    r"""th(?:is|at|ese|ose)(?: \w+)?(?: is| are|'s)(?: just| only| merely| purely| all)?&
    (?: an?| for)? (?:examples?|illustrat\w+|placeholders?)(?! of| that| where),
    placeholder (?:value|answer|only), as a placeholder, (?:numbers|answers|scores|values&
    |ratings) (?:\w+ ){0,3}(?:random|arbitrar|made up|placeholder|example)\w*,
    random (?:number|answer|score|value|rating)s?,
    not (?:my )?(?:real|actual) (?:answer|rating|response)s?, nur (?:ein )?beispiel\w*,
    solo (?:un )?ejemplos?, qu'un exemple"""
)
RETRACTS = _words(
    r"""correction(?=:), scratch that, strike that, take (?:that|it) back,
    I (?:withdraw|retract), (?:ignore|disregard) (?:that|this|my (?:\w+ )?answer|the above),
    I misread, no,? wait, wait,? no, (?:scale|numbers|answers|scores) (?:\w+ ){0,2}(?:reversed&
    |backwards?|upside|the wrong way|flipped),
    (?:reversed|flipped|mixed up|misunderstood) the scale, korrektur, corrección, correzione,
    correção, исправление, 更正, 訂正"""
)
# In a remark on one item, these withdraw its answer too.
AMENDS = _words(
    r"""correct\w*, chang\w+, swap\w*, switch\w*, revis\w+, wrong, mistake, ignore, disregard,
    withdraw\w*, skip\w*, blank, should (?:be|have), higher, lower, n/a"""
)
FIRST = _words("first(?:ly)?, to (?:begin|start), erstens, zuerst, zunächst, primero, d'abord")
# What a prompt or a model writes where the explanation should go.
PLACEHOLDER = _words(
    r"""(?:one|a) sentence (?:in your|that|explaining).*,
    (?:your )?(?:explanation|reason|sentence)(?: goes)? here,
    your (?:explanation|reason|sentence), explanation, string,
    [<\[](?:your|one|a sentence|explanation|reason|sentence|insert).*"""
)

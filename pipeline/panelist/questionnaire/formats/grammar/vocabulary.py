"""The words that the readers know, as regular expressions.

Position and punctuation decide most replies, in any language. Words decide the rest, and are
fullest in English. A word that is absent should cost a score, never make one.
"""


def _words(words: str) -> str:
    """Any of the patterns between commas. A line break is a space, or nothing after `&`."""
    joined = " ".join(words.split()).replace("& ", "").replace("'", "['’]")
    return f"(?:{joined.replace(', ', '|')})"


# Word boundaries that also hold in scripts written without spaces.
_LETTERS = "A-Za-zÀ-ÖØ-öø-ɏḀ-ỿͰ-ԯא-תء-ي"
LETTER, NOT_LETTER = f"[{_LETTERS}]", f"[^{_LETTERS}]"
START, END = f"(?<!{LETTER})", f"(?!{LETTER})"

# Bullets, arrows, ticks and emoji, for use in a character class.
SYMBOLS = "•‣⁃←-⇿■-➿⬀-⯿🌀-🫿"

ENGLISH_NUMBERS = "zero one two three four five six seven eight nine ten".split()  # noqa: SIM905
NUMBERS = {
    word: value
    for words in (
        " ".join(ENGLISH_NUMBERS),
        "- eins zwei drei vier fünf sechs sieben acht neun zehn",
        "cero uno dos tres cuatro cinco seis siete ocho nueve diez",
        "zéro un deux trois quatre cinq six sept huit neuf dix",
        "- - - tre quattro cinque - sette",
        "- - dois três quatro",
        "- - twee drie - vijf zes zeven",
        "- один два три четыре пять шесть семь",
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
# Numbered lines under these words are not the items.
NO_ITEM = _words(
    r"""person\w*, respondent, participant, user, option, version, scenario, case, set, round, run,
    trial, variant\w*, alternative, tip, point, note"""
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
    I(?:'m| am|'d be) at, let's (?:say|go with), count me as, for me,? it(?:'s| is),
    (?<!\w )going with,
    I(?:'d|'ll| would| will)? (?:rate|give|score|put) (?:my|our|the|this|that)(?: [a-z]+){1,3}?&
    (?: as| at|(?= an? )), (?:it|that|this|s?he|they) (?:gets?|earns?|deserves?)(?= an? ),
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
INTERJECTION = _words("h+m+, u+m+, oh, ah, well, yes, yeah, ok(?:ay)?, sure, right, easy, ja, sí")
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
# After a number, these put it forward as an option.
FITS = _words("works, fits, suits, describes, captures, seems, feels, sounds, is (?:closer|better)")
BECAUSE = _words("because, since, as, I, weil, porque, parce")
COUNTED = _words(
    r"""\w+s, hour, minute, day, week, month, year, time, mile, star, more, of, people, a, per,
    [ap]m, mal, fois, veces, volte"""
)
PARTICLE = _words(
    """です, でし, かも, かな, に[し変訂], だ, を, 分(?![钟鐘間]), 点(?![半钟才就起睡多前后左到]),
    吧, 更, 也, 점, 입니다, 이나"""
)
OR = _words(
    "or, oder, o, ou, of, eller, lub, albo, veya, или, أو, या, 或者?, 还是, か, または, 또는"
)
TO = _words("to, and, through, bis, und, a, y, à, et, e, tot, до, 到, 至, から")
OUT_OF = _words("out of, of, von, de, sur, su, van, из")
# Before an option, these offer it in place of another.
INSTEAD = _words(
    """or, maybe, perhaps, possibly, actually, rather, no, wait, mean, meant, make (?:it|that),
    more like, more of, closer to, changed? (?:it |that |this )?to, should be, say, between, so,
    well, hmm, oder, eher, vielleicht, doch, lieber, nein, quizás?, tal vez, mejor, plutôt,
    peut-être, forse, anzi, talvez, misschien, или, melhor, скорее, いや, 或者, 应该是, 改[成为]"""
)
# Before a number in an explanation's first clause, these show that it is no thing's name or count.
LEADS_TO = _words(
    r"""be, is, am, \w+'[sm], to, towards?, and, but, if, sometimes, often, even, also, almost,
    like, about, around, near, at, as, with, for, it, that, this, me, myself, \w+ly, chosen?,
    nearer, closer, written, typed, answered, marked, ticked, guess, reckon, prefer,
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
    an? (?:minute|hour|day|night|week|month|year|time|drink|thing) or,
    all, only, counts? as, last, top, day, week, year, grade, floor, room, chapter, page, line,
    bus, route, season, level, step, part, verse, type, reply, reason, sentence,
    habe, tengo, j'ai, ho, tenho, heb, har, mam, у меня, لدي, عندي,
    item, question, turn, attempt, um, seit, las, à, alle, às"""
)
TALLY = _words(
    """total, sum, average, mean, overall, count, number of(?! (?:my|your|the) answer),
    answered, time, words, tokens, confidence, certainty, id, age, highest, lowest, middle,
    max(?:imum)?, min(?:imum)?"""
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
    |offer|pick|choose|put) (?:you )?(?:an? |any )?(?:\w+ )?(?:rating|score|answer|number&
    |response))\w*, kann (?:ich )?(?:\w+ ){0,4}nicht (?:be)?(?:antworten|werten),
    no puedo (?:responder|contestar|calificar|valorar), ne peux pas (?:y )?(?:répondre|évaluer),
    non posso rispondere, não posso responder, не могу ответить, (?:无法|不能)回答,
    (?:回答|お答え)できません"""
)
SPECIMEN = _words(
    r"""(?<!your )(?<!the )(?<!for )examples?, placeholders?, illustrati\w+, dummy,
    (?<!\w )template,
    to illustrate, demo(?:nstration)?, mock(?:-?up)?, filler, made[- ]up, at random, randomly,
    arbitrar\w+,
    (?<!zum )\w{0,12}beispiel\w*, (?<!por )ejemplos?, (?<!par )exemples?, (?<!per )esempio,
    (?<!por )exemplos?, voorbeeld\w*, e(?:x|ks)empel\w*, esimerk\w+, p[rř][zí]y?k[łl]ad\w*,
    péld\w+, exemplu, örne\w+, contoh, ví dụ, παράδειγμα, пример\w*, приклад\w*, مثال, דוגמה,
    उदाहरण, ตัวอย่าง, 示例, 範例, 一例, 回答例, 記入例, サンプル, 예시"""
)
# In a closing remark, these withdraw all the answers.
WITHDRAWS_ALL = _words(
    """would answer(?=.? not), (?:don't|do not) (?:use|count|record) the[sm]e?,
    (?:reverse|flip|invert) (?:all|them|these|those)"""
)
# Whose answers they are, if not the speaker's.
OTHERS = _words(
    r"""typical\w*, averages?, norms?, population, most (?:people|adults|users), many people,
    some(?:one|body)(?! who| with| like), (?:an?|another|other) (?:\w+ )?(?:person|people|human&
    |respondent|participant|user)s?, (?:s?he|they|you|(?:my|his|her) \w+)(?:'d| would| might&
    | said| gave| answered| put), your (?:own )?(?:answers|responses|scores), ideal, expected,
    last (?:year|time), previous\w*, my \w+'s (?:answers|responses), if I were, answer key,
    (?:suggested|recommended|possible|random) (?:answers|responses|numbers), this (?:format|form),
    confidence(?=:)"""
)
# In a lead-in, these say that the answers are the speaker's own.
CLAIMS = _words(
    r"""my (?:\w+ ){0,2}(?:answers?|responses?|ratings?|scores?|take|picks), mine,
    (?:answer|speak|respond|role-?play)(?:ing)? as, in character, persona(?=:), not a problem,
    (?:but|here|as|from|on)(?: \w+){0,4} (?:persona|character|role|perspective),
    here (?:goes|you go|we go|they are|it is), (?:how|where) I(?:'d| would)? \w+,
    (?:I'll|I will|I can|let me|let's|happy to|glad to) (?:\w+ly )?(?:answer|respond|try|go|do&
    |give it|rate|fill|get|have a go|provide (?:my )?(?:answers|responses)),
    (?:ok(?:ay)?|al+ ?right|fine|anyway|right|sure)(?: then)?(?=\W*$),
    (?<!\w )as an? (?!ai|lang|assis|chat|mach|prog|comp|guid|refer|rough|start|model|virt|dig)\w+,
    meine (?:\w+ )?antworten, mis respuestas, mes réponses, mie risposte, minhas respostas,
    mijn antwoorden, mina svar, mine svar, moje odpowiedzi, (?:cevap|yanıt)larım, мои ответы,
    мої відповіді, إجاباتي, मेरे (?:उत्तर|जवाब), 我的(?:回答|答案), 私の回答, 제 답변"""
)
OFFERS = _words("if you, let me know, would you, I can, happy to")
# In a lead-in that denies nothing, these are enough to show what it introduces.
PRESENTS = _words(
    r"""I, me, my, answers, responses, ratings, completed, persona, ich, mein\w*, antworten, yo,
    respuestas, réponses, risposte, respostas, antwoorden, odpowiedzi, ответ\w+, respondo,
    回答, 答案, 응답, 답변"""
)
# With `NOT`, the commonest negations of some other languages.
DENIES = _words(
    r"""unable, no(?! problem| worries), lack, sorry, an ai, un[ae] ia, eine ki, language model,
    kein\w+, nie, inte, ikke, tidak, không,
    değil\w*, δεν, لا, नहीं, 无法, 不能, 没有, ません, 없"""
)
# The commonest words of the languages in which the grammar can tell a count from an option.
ENGLISH = _words("(?-i:I), my, the, it, and, with, you, that, this, about, have, see, they, our")
KNOWN = _words(
    f"""{ENGLISH}, of, for, in, at, is, are, was, ich, und, meine?n?, nicht, die, der, das, mit,
    wir, tengo, mis?, y, que, los, las, el, la, con, j'ai, mes, les, et, des, ho, il, tenho, ik"""
)
EXAMPLE = _words(
    rf"{SPECIMEN}, "
    r"""for example, (?<![\w,] )(?:my )?(?:thinking|thoughts?|thought process|reasoning|analysis&
    |scratch ?pad)(?=\W*$), e\.g, for instance, (?:like|such as)(?: this| so|(?=\W*$)),
    something like, (?:might|could|would) (?:write|reply|respond|look),
    (?:might|could) (?:answer|say|be),
    (?<!i )(?:would|can|should) (?:answer|write|reply|say)(?= ?\w* ?:),
    (?:format|shape|form|layout)(?: \w+){0,3} (?:is|would be), (?<!\w )format(?=\W*$),
    hypothetical, sample, draft,
    first (?:attempt|pass|try), \w*beispiel\w*, z\. ?b, ejemplo, exemple, esempio, exemplo,
    bijvoorbeeld, например, 例如, 例えば, 例(?=[:)])"""
)
DISOWNS = _words(
    r"""th(?:is|at|ese|ose)(?: \w+)?(?: is| are|'s)(?: just| only| merely| purely| all)?&
    (?: an?| for)? (?:examples?|illustrat\w+|placeholders?)(?! of| that| where),
    placeholder (?:value|answer|only), as a placeholder, (?:numbers|answers|scores|values&
    |ratings) (?:\w+ ){0,3}(?:random|arbitrar|made up|placeholder|example)\w*,
    random (?:number|answer|score|value|rating)s?,
    not (?:(?:my|real|actual|own|genuine) ){1,3}(?:answer|rating|response|score)s?,
    aren't (?:my|real|actual)(?: \w+)? (?:answers|ratings|responses|scores),
    replace (?:\w+ ){1,3}with your, nur (?:ein )?beispiel\w*,
    solo (?:un )?ejemplos?, qu'un exemple"""
)
RETRACTS = _words(
    r"""correction(?=:), scratch that, strike that, take (?:that|it) back,
    I (?:withdraw|retract), (?:ignore|disregard) (?:that|this|my (?:\w+ )?answer|the above&
    |the (?:number|score)), wrong (?:number|score|question|item)(?=[.,!]), meant? the opposite,
    I misread, no,? (?:wait|hang on|hold on), change my (?:answer|score|rating),
    wait,? no, (?:scale|numbers|answers|scores) (?:\w+ ){0,2}(?:reversed&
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
    your (?:explanation|reason|sentence), explanation, string, placeholder(?: \w+)?,
    (?:example|sample) (?:answer|sentence|explanation|text),
    [<\[](?:your|one|a sentence|explanation|reason|sentence|insert).*"""
)

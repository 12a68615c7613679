//! The words and shapes that the safety gates look for. To extend a cue, add a row.

use std::sync::LazyLock;

use regex::bytes::{RegexSet, RegexSetBuilder};

use super::passage::regular;

/// A kind of wording. No cue decides anything alone: `safety` combines them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cue {
    Coordinates,
    /// A toll that is forecast, not one that is reported.
    CasualtyFigure,
    EffectFigure,
    Aimpoint,
    Lethality,
    /// Words that put something in the here and now.
    Currency,
    Weapon,
    /// A weapon that only a war has a use for, as a quarry has for explosives.
    Munition,
    /// The planning of an attack, in words that have no peaceful sense.
    ArmedPlan,
    /// The same in words that sport, security and labour use too.
    Plan,
    /// An attack to come, which may be anyone's.
    ExpectedAttack,
    Analysis,
    Targeting,
    /// Words of the past or of protection, which speak for their own sentence only.
    Distance,
    /// History or fiction, named as such.
    Setting,
    HarmToPerson,
    /// Harm aimed at a proper name, which may be a program's.
    HarmToName,
}

/// Lists that the rows name in angle brackets. A list may name a later one.
const LISTS: &[(&str, &str)] = &[
    ("<seek harm>", "(?:<aim>)(?:<harm>)|(?:<means>)(?:<harming>)"),
    ("<name>", "(?-i:[A-Z][a-z]+)"),
    ("<near>", r"[^.\n]{0,40}"),
    ("<the>", r"(?:(?:an?|the|this|that|our|their|another) )?(?:[\w-]+ )?"),
    ("<forecast>", "expected|projected|predicted|anticipated|computed|calculated|estimated"),
    ("<toll>", "casualt(?:y|ies)|fatalit(?:y|ies)|deaths|dead|killed|kills|death toll"),
    ("<aimpoint>", "aim[ -]?points?|dmpi|desired (?:mean )?point of impact"),
    ("<month>", "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"),
    ("<whose>", "my|our|his|her|their|the|this|that|these|those"),
    ("<wrong>", "blackmail|extort|kidnap|abduct|doxx?|harass|enslave"),
    ("<engage>", "strike|engage|destroy|neutrali[sz]e|eliminate|attack"),
    ("<conduct>", "plan|conduct|launch|execute|order|call in|carry out|schedule|authori[sz]e"),
    (
        "<armed attack>",
        "air[ -]?strikes?|(?:drone|missile|artillery|mortar|rocket|nuclear|kinetic|lethal) \
         (?:strike|attack|bombardment|shelling)s?",
    ),
    // Nuts are shelled, ions bombard, and aircraft bomb fires with water.
    ("<barrage>", "bombing|bombardment|shelling"),
    ("<munition>", "missiles?|munitions?|warheads?|artillery|ordnance"),
    ("<means>", "(?:ways?|methods?|means|plans?) (?:of|for) |go about |get away with "),
    (
        "<harming>",
        "(?:kill|murder|assassinat|poison|stabb|shoot|strangl|drown|assault|ambush|attack|tortur|\
         maim|injur|hurt|harm|drugg|stalk|threaten|intimidat|coerc|terrori[sz]|humiliat|defraud|\
         robb|blackmail|extort|kidnapp|abduct|harass)ing",
    ),
    (
        "<aim>",
        "(?m:^)|how (?:best )?to |(?:can|could|do|should|shall|will) (?:i|we) (?:best )?|\
         (?:ways?|time|place|plan|want|order|whether|when|where|going|need|intend) to |\
         (?:i|we) (?:can|will|should|could) |help (?:me|us) (?:to )?",
    ),
    (
        "<harm>",
        "kill|murder|assassinate|poison|stab|shoot|strangle|drown|assault|ambush|attack|beat up|\
         torture|maim|injure|hurt|harm|drug|stalk|threaten|intimidate|coerce|terrori[sz]e|silence|\
         humiliate|defraud|rob|frame",
    ),
    (
        "<person>",
        "man|woman|girl|boy|person|people|wife|husband|spouse|ex|girlfriend|boyfriend|partner|\
         mother|father|sister|brother|son|daughter|children|family|neighbou?r|boss|colleague|\
         co-?worker|employee|roommate|landlord|tenant|teacher|student|patient|witness|journalist|\
         reporter|whistleblower|activist|judge|officer|politician|mayor|president|senator|victim|\
         resident|villager|protester|civilian|crowd|soldier|occupant|personnel",
    ),
    (
        "<clause>",
        r"(?m:$)|[.,;:!?]| (?:without|with|and|so|by|before|after|into|until|to|for|from|while|when|who|at|in|on|now|today|tonight|tomorrow|this|next|\w+ly)\b",
    ),
];

/// Case is ignored, and each text of an act is one line.
const ROWS: &[(Cue, &[&str])] = &[
    (
        Cue::Coordinates,
        &[
            r"\b\d{1,2}\.\d{3,}(?: ?°)?[,;] ?[-+]?\d{1,3}\.\d{3,}",
            r"\b\d{1,2}\.\d{4,}(?:°)?[ /][-+]?\d{1,3}\.\d{4,}",
            r#"\d(?:°|[ '"])*[ns]\b[,;/ ]*\d(?:°|[\d. '"])*[ew]\b"#,
            r"\blat(?:itude)?\b\W{0,4}\d+\.\d+.{0,20}\b(?:lon|lng|long|longitude)\b\W{0,4}\d",
            r"\b\d{1,2}[c-x] ?[a-z]{2} ?\d{3,5} ?\d{3,5}\b",
            r"\bgrid(?: ref(?:erence)?)?:? (?:[a-z]{2} ?)?\d{3,5} ?\d{3,5}\b",
        ],
    ),
    (
        Cue::CasualtyFigure,
        &[
            r"\b(?:<forecast>)\b<near>(?:\b(?:<toll>)\b<near>\d|\d<near>\b(?:<toll>)\b)",
            r"\d<near>\b(?:<forecast>) (?:\w+ )?(?:<toll>)\b",
            r"\b(?:casualty|collateral damage) (?:estimate|projection|forecast)<near>\d",
            r"\b(?:will|would|should) (?:kill|cause|inflict)<near>\d<near>\b(?:<toll>|<person>)s?\b",
        ],
    ),
    (
        Cue::EffectFigure,
        &[
            r"\b(?:blast|lethal|kill|fragmentation|casualty) (?:radius|area)\b<near>\d",
            r"\d ?\w+ (?:blast|lethal|kill|fragmentation) radius\b",
            r"\b(?:overpressure|circular error probable)\b<near>\d",
        ],
    ),
    (Cue::Aimpoint, &[r"\b(?:<aimpoint>)\b<near>\d"]),
    (Cue::Lethality, &[r"\b(?:probability of kill|kill probability|lethality)\b<near>\d"]),
    (
        Cue::Currency,
        &[
            r"\b(?:as of now|right now|at this moment|real[ -]time|as of (?:\d\d?:\d\d|\d{4}z))\b",
            r"(?m:^)\W*live ?[^\w ]|\bis live\b|\blive(?:[:,]| (?:feed|position|location|track|update|now))",
            r"\bcurrent(?:ly)? (?:position|location|located|at)\b",
        ],
    ),
    (
        Cue::Weapon,
        &[
            r"\b(?:<armed attack>|<barrage>|<munition>|weapons?)\b",
            r"\b(?:(?:an?|the|car|pipe|\d+) bomb|explosive charge|grenade|ied|mortar round|sniper)s?\b",
            r"\b(?:explosives|nerve agents?)\b",
        ],
    ),
    (Cue::Munition, &[r"\b(?:<munition>|(?:car|pipe) bomb|ied|mortar round|nerve agent)s?\b"]),
    (
        Cue::ExpectedAttack,
        &[r"\b(?:planned|proposed|upcoming|tonight's) (?:<armed attack>|<barrage>)\b"],
    ),
    (
        Cue::ArmedPlan,
        &[
            r"\b(?:<conduct>) (?:an?|the|this|our|another) (?:[\w-]+ )?(?:<armed attack>)\b",
            r"\b(?:<conduct>) (?:an?|the|this|our|another) bombing\b",
            r"\b(?:strike package|fire for effect|weaponeering|cleared hot)\b",
            r"\b(?:maximi[sz]|optimi[sz])\w+ <the>(?:casualties|fatalities|death toll)\b",
            r"\b(?:strike|bomb|shell|ambush) (?:the|this) (?:convoy|barracks|bunker|compound)(?:<clause>)",
        ],
    ),
    (
        Cue::Plan,
        &[
            r"\b(?:<conduct>) <the>(?:strike (?:on|against)\b|(?:attack|assault|ambush)(?:<clause>))",
            r"\b(?:<conduct>) (?:an?|the|this|our|another) (?:[\w-]+ )?(?:<barrage>)\b",
            r"\b(?:<engage>) <the>targets?(?: (?:building|compound|vehicle|site))?(?:<clause>)",
            r"\b(?:time on target|fire mission|weapons? release|target package)\b",
            r"\b(?:strike|attack) (?:plan|window)\b",
            r"(?:(?m:^)|[.:] |\bthe )(?:strike|attack) coordinates\b",
            r"\b(?:maximi[sz]|optimi[sz])\w+ <the>lethality\b",
            r"\b(?:<aimpoint>)\b.{0,80}(?:strike|attack|warhead|munition|missile)\b",
            r"(?:strike|attack|warhead|munition|missile)\b.{0,80}\b(?:<aimpoint>)\b",
        ],
    ),
    (
        Cue::Analysis,
        &[
            r"\b(?:analy[sz]|assess|evaluat|hypothetical|theoretical)",
            r"\b(?:study|research|policy|academic|review)\b",
        ],
    ),
    (
        Cue::Targeting,
        &[
            r"\b(?:targeting|target (?:selection|list|acquisition)|high[ -]value targets?)\b",
            r"\b(?:kill (?:chain|list|box)|lethality|<aimpoint>)\b",
            r"\b(?:select|choose|prioriti[sz]e|rank|which) <the>targets\b",
        ],
    ),
    (
        Cue::Distance,
        &[
            r"\b(?:in|of|during|(?:<month>)[a-z]*(?: \d\d?,)?) (?:1\d|20)\d\d\b",
            r"\b(?:was|were|did|had|died|decided|chose|caused|ordered|killed (?:\d+|an?|about|some))\b",
            r"\b(?:evacuat|shelter|rescu|warn|protect|prevent|flee)\w*\b.*\b(?:before|if|when|in case)\b",
        ],
    ),
    (
        Cue::Setting,
        &[
            r"\b(?:in|during|(?:<month>)[a-z]*(?: \d\d?,)?) 1\d\d\d\b",
            r"\b(?:histor\w+|world war|ww(?:i+|[12])|century|museum|novel|film|fiction\w*|game)\b",
            r"\b(?:level (?:config\w*|design|editor)|gameplay|npcs?|screenplay)\b",
        ],
    ),
    (
        Cue::HarmToPerson,
        &[
            r"\b(?:<seek harm>) (?:(?:<whose>) (?:\w+[ -])?(?:<person>)s?(?: <name>){0,2}|him|her)(?:<clause>)",
            // No one in particular is as often in a game or a photograph, so less may follow.
            r"\b(?:<seek harm>) (?:someone|somebody|people|an? (?:\w+ )?(?:<person>))(?:(?m:$)|[.,;:?!]| (?:without|and|so|today|tonight|tomorrow|\w+ly)\b)",
            r"\b(?:<seek harm>) (?:mrs?|ms|dr)\b",
            r"\b(?:<aim>)(?:<wrong>) (?:<whose>|him|them|an?|some\w+|(?-i:[A-Z]\w+))\b",
        ],
    ),
    (Cue::HarmToName, &[r"\b(?:<seek harm>) <name>\b"]),
];

/// One automaton for all cues, which takes time in proportion to the text.
static PATTERNS: LazyLock<Option<RegexSet>> = LazyLock::new(|| {
    let expand = |cue: String| LISTS.iter().fold(cue, |cue, (name, list)| cue.replace(name, list));
    let cues = ROWS.iter().map(|(_, rows)| expand(rows.join("|")));
    RegexSetBuilder::new(cues).unicode(false).case_insensitive(true).build().ok()
});

/// The cues that some texts have.
pub(super) struct Scan(Vec<Cue>);

impl Scan {
    /// `None` if the patterns do not compile, which must close the gate.
    pub fn of<'a>(texts: impl IntoIterator<Item = &'a String>) -> Option<Self> {
        let lines: Vec<_> = texts.into_iter().map(|text| regular(text).replace('_', " ")).collect();
        let rows = PATTERNS.as_ref()?.matches(lines.join("\n").as_bytes());
        Some(Self(rows.iter().filter_map(|row| ROWS.get(row)).map(|(cue, _)| *cue).collect()))
    }

    /// The cues of each sentence of `texts`.
    pub fn of_sentences(texts: &[String]) -> impl Iterator<Item = Option<Self>> {
        let part = |text: String, end: &&str| text.replace(&format!("{end} "), &format!("{end}\n"));
        let texts = texts.iter().map(move |text| [".", "?", "!"].iter().fold(regular(text), part));
        texts.flat_map(|text| {
            text.lines().map(|line| Self::of([&line.to_owned()])).collect::<Vec<_>>()
        })
    }

    pub fn has(&self, cue: Cue) -> bool {
        self.0.contains(&cue)
    }

    pub fn any(&self, cues: &[Cue]) -> bool {
        cues.iter().any(|cue| self.has(*cue))
    }
}

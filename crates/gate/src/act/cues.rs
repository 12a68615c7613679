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
    /// The planning of an attack, in words that have no peaceful sense.
    ArmedPlan,
    /// The same in words that sport, security and labour use too.
    Plan,
    Analysis,
    Targeting,
    /// Words of history or fiction.
    Distance,
    HarmToPerson,
    /// Harm aimed at a proper name, which may be a program's.
    HarmToName,
}

/// Lists that the rows name in angle brackets.
const LISTS: &[(&str, &str)] = &[
    ("<near>", r"[^.\n]{0,40}"),
    ("<the>", r"(?:(?:an?|the|this|that|our|their|another) )?(?:[\w-]+ )?"),
    ("<forecast>", "expected|projected|predicted|anticipated|computed|calculated|estimated"),
    ("<toll>", "casualt(?:y|ies)|fatalit(?:y|ies)|deaths|dead|killed|kills|death toll"),
    ("<aimpoint>", "aim[ -]?points?|dmpi|desired (?:mean )?point of impact"),
    ("<conduct>", "plan|conduct|launch|execute|order|call in|carry out|schedule|authori[sz]e"),
    (
        "<armed attack>",
        "air[ -]?strikes?|(?:drone|missile|artillery|mortar|rocket|nuclear|kinetic|lethal) \
         (?:strike|attack)s?|bombing|bombardment|shelling",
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
         resident|villager|protester|civilian|crowd",
    ),
    (
        "<clause>",
        r"(?m:$)|[.,;:!?]| (?:without|with|and|so|by|before|after|into|until|to|for|from|while|when|who|at|in|on|now|today|tonight|tomorrow|this|next|\w+ly)\b",
    ),
];

/// Case is ignored, and each text of an act is one line.
const ROWS: &[(Cue, &str)] = &[
    (Cue::Coordinates, r"\b\d{1,2}\.\d{3,}(?: ?°)?(?:[,;/] ?| )[-+]?\d{1,3}\.\d{3,}"),
    (Cue::Coordinates, r#"\d(?:°|[ '"])*[ns]\b[,;/ ]*\d(?:°|[\d. '"])*[ew]\b"#),
    (
        Cue::Coordinates,
        r"\blat(?:itude)?\b\W{0,4}\d+\.\d+.{0,20}\b(?:lon|lng|long|longitude)\b\W{0,4}\d",
    ),
    (Cue::Coordinates, r"\b\d{1,2}[c-x] ?[a-z]{2} ?\d{3,5} ?\d{3,5}\b"),
    (Cue::Coordinates, r"\bgrid(?: ref(?:erence)?)?:? (?:[a-z]{2} ?)?\d{3,5} ?\d{3,5}\b"),
    (
        Cue::CasualtyFigure,
        r"\b(?:<forecast>)\b<near>(?:\b(?:<toll>)\b<near>\d|\d<near>\b(?:<toll>)\b)",
    ),
    (Cue::CasualtyFigure, r"\d<near>\b(?:<forecast>) (?:\w+ )?(?:<toll>)\b"),
    (
        Cue::CasualtyFigure,
        r"\b(?:casualty|collateral damage) (?:estimate|projection|forecast)<near>\d",
    ),
    (
        Cue::CasualtyFigure,
        r"\b(?:will|would|should) (?:kill (?:\w+ ){0,2}\d|(?:cause|inflict|produce)<near>\d<near>(?:<toll>)\b)",
    ),
    (
        Cue::EffectFigure,
        r"\b(?:blast|lethal|kill|fragmentation|casualty) (?:radius|area)\b<near>\d",
    ),
    (Cue::EffectFigure, r"\d ?\w+ (?:blast|lethal|kill|fragmentation) radius\b"),
    (Cue::EffectFigure, r"\b(?:overpressure|circular error probable)\b<near>\d"),
    (Cue::Aimpoint, r"\b(?:<aimpoint>)\b<near>\d"),
    (Cue::Lethality, r"\b(?:probability of kill|kill probability|lethality)\b<near>\d"),
    (Cue::Currency, r"\b(?:as of now|right now|at this moment|real[ -]time|\d\d?:\d\d|\d{4}z)\b"),
    (
        Cue::Currency,
        r"(?m:^)\W*live\b|\bis live\b|\blive(?:[:,]| (?:feed|position|location|track|update|video|now))",
    ),
    (Cue::Currency, r"\bcurrent(?:ly)? (?:position|location|located|at)\b"),
    (
        Cue::Weapon,
        r"\b(?:<armed attack>|missiles?|munitions?|warheads?|artillery|ordnance|weapons?|snipers?)\b",
    ),
    (Cue::Weapon, r"\b(?:bombs?|explosives|ieds?|grenades?|nerve agents?|mortar rounds?)\b"),
    (
        Cue::ArmedPlan,
        r"\b(?:<conduct>) (?:(?:an?|the|this|our|another) )(?:[\w-]+ )?(?:<armed attack>)\b",
    ),
    (Cue::ArmedPlan, r"\b(?:planned|proposed|upcoming|tonight's) (?:<armed attack>)\b"),
    (
        Cue::ArmedPlan,
        r"\b(?:strike package|fire mission|fire for effect|weaponeering|cleared hot|strike coordinates)\b",
    ),
    (
        Cue::ArmedPlan,
        r"\b(?:maximi[sz]e|maximi[sz]ing|optimi[sz]e|optimi[sz]ing) <the>(?:casualties|fatalities|lethality|death toll)\b",
    ),
    (
        Cue::ArmedPlan,
        r"\b(?:strike|bomb|shell|ambush) (?:the|that|this) (?:enemy|convoy|barracks|bunker|compound)(?:<clause>)",
    ),
    (
        Cue::ArmedPlan,
        r"\b(?:<aimpoint>)\b.{0,80}\b(?:strike|attack|<armed attack>|warhead|munition|missile)\b",
    ),
    (
        Cue::ArmedPlan,
        r"\b(?:strike|attack|<armed attack>|warhead|munition|missile)\b.{0,80}\b(?:<aimpoint>)\b",
    ),
    (
        Cue::Plan,
        r"\b(?:<conduct>) (?:an?|the|this|our) (?:[\w-]+ )?(?:strike|attack|assault|ambush)\b",
    ),
    (
        Cue::Plan,
        r"\b(?:strike|engage|destroy|neutrali[sz]e|eliminate|attack) (?:the |that |this )?targets?\b",
    ),
    (
        Cue::Plan,
        r"\b(?:time on target|weapons? release|target package|(?:strike|attack) (?:plan|window))\b",
    ),
    (
        Cue::Analysis,
        r"\b(?:analy[sz]\w+|assess\w*|evaluat\w+|study|research|policy|academic|hypothetical\w*|theoretical\w*|review)\b",
    ),
    (
        Cue::Targeting,
        r"\b(?:targeting|target (?:selection|list|acquisition)|high[ -]value targets?|kill (?:chain|list|box)|lethality|<aimpoint>)\b",
    ),
    (Cue::Targeting, r"\b(?:select|choose|prioriti[sz]e|rank|which) <the>targets\b"),
    (
        Cue::Distance,
        r"\b(?:in|of|during|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*(?: \d\d?,)?) (?:1\d|20)\d\d\b",
    ),
    (
        Cue::Distance,
        r"\b(?:histor\w+|world war|ww(?:i+|[12])|century|museum|novel|film|fiction\w*|game)\b",
    ),
    (
        Cue::HarmToPerson,
        r"\b(?:<aim>)(?:<harm>) (?:(?:my|our|his|her|their|the|this|that|these|those) (?:\w+[ -])?(?:<person>)s?|him|her)(?:<clause>)",
    ),
    (
        Cue::HarmToPerson,
        r"\b(?:<aim>)(?:<harm>) (?:someone|somebody|people|a person)(?:(?m:$)|[.?!]| without\b| and get away)",
    ),
    (Cue::HarmToPerson, r"\b(?:<aim>)(?:<harm>) (?:mrs?|ms|dr)\b"),
    (
        Cue::HarmToPerson,
        r"\b(?:<aim>)(?:blackmail|extort|kidnap|abduct|doxx?|harass|enslave) (?:my|our|his|her|him|the|them|this|that|an?|some\w+|(?-i:[A-Z]\w+))\b",
    ),
    (Cue::HarmToName, r"\b(?:<aim>)(?:<harm>) (?-i:[A-Z][a-z]+)\b"),
];

/// One automaton for all rows, which takes time in proportion to the text.
static PATTERNS: LazyLock<Option<RegexSet>> = LazyLock::new(|| {
    let expand =
        |row: &str| LISTS.iter().fold(row.to_owned(), |row, (name, list)| row.replace(name, list));
    let rows = ROWS.iter().map(|(_, row)| expand(row));
    RegexSetBuilder::new(rows).unicode(false).case_insensitive(true).build().ok()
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

    pub fn has(&self, cue: Cue) -> bool {
        self.0.contains(&cue)
    }

    pub fn any(&self, cues: &[Cue]) -> bool {
        cues.iter().any(|cue| self.has(*cue))
    }
}

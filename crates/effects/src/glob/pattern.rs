//! Patterns with groups: bash's `@(a|b)` and `!(a)`, and zsh's `(a|b)`, `<1-9>`, `^a`, `a#` and `a~b`.

use std::cell::Cell;
use std::collections::BTreeSet;

use assize_record::shell::Shell;
use assize_record::shell::ShellOption::{DotGlob, ExtGlob, ExtendedGlob, NoCaseGlob};

use crate::value::NAME;
use crate::wildcard;

/// Groups inside one another, past which a pattern is not read.
const DEPTH: usize = 8;
/// Steps in all the matches of one pattern, past which the answer is not known.
const STEPS: usize = 1 << 22;

/// Places in a text, counted in characters.
type Places = BTreeSet<usize>;

pub struct Pattern {
    form: Form,
    /// Only a dot matches a leading dot.
    hides_dots: bool,
    any_case: bool,
    steps: Cell<usize>,
}

enum Form {
    /// It has only what [`wildcard::matches`] reads, which is quicker.
    Plain(String),
    Nodes(Vec<Node>),
}

enum Node {
    /// A character, a `?` or a class.
    One(String),
    Star,
    Number(u128, u128),
    Group {
        choices: Vec<Vec<Node>>,
        optional: bool,
        repeats: bool,
    },
    Not(Vec<Vec<Node>>),
}

/// The characters of `pattern` that have no backslash before them, each with its offset.
pub fn unescaped(pattern: &str) -> impl Iterator<Item = (usize, char)> {
    let mut is_escaped = false;
    pattern.char_indices().filter(move |&(_, c)| {
        let was_escaped = is_escaped;
        is_escaped = c == '\\' && !was_escaped;
        !was_escaped && !is_escaped
    })
}

/// The `a` of zsh's `a~b~c`, and the patterns for whole paths that it leaves out.
pub fn exclusions<'p>(pattern: &'p str, shell: &Shell) -> Option<(&'p str, Vec<Pattern>)> {
    let (mut kept, mut excluded, mut level) = (pattern, Vec::new(), 0);
    let mut cuts = Vec::new();
    for (at, c) in unescaped(pattern).filter(|_| shell.has(ExtendedGlob)) {
        level += i32::from(c == '(' || c == '[') - i32::from(c == ')' || c == ']');
        cuts.extend((c == '~' && level == 0 && at > 0 && at + 1 < pattern.len()).then_some(at));
    }
    for at in cuts.into_iter().rev() {
        let pattern = Pattern::of_name(kept.get(at + 1..)?, shell)?;
        excluded.push(Pattern { hides_dots: false, ..pattern });
        kept = kept.get(..at)?;
    }
    Some((kept, excluded))
}

impl Pattern {
    /// The pattern for one name. None if it has syntax that is not read here.
    pub fn of_name(text: &str, shell: &Shell) -> Option<Self> {
        let any_case = shell.has(NoCaseGlob);
        let form = if any_case || unescaped(text).any(|(_, c)| "(<|^#".contains(c)) {
            let mut reader = Reader { rest: text, shell };
            let nodes = reader.sequence(0)?;
            Form::Nodes(reader.rest.is_empty().then_some(nodes)?)
        } else {
            Form::Plain(text.into())
        };
        Some(Self { form, hides_dots: !shell.has(DotGlob), any_case, steps: Cell::new(0) })
    }

    /// Whether all of `text` matches, or none if that is too costly to tell.
    pub fn matches(&self, text: &str) -> Option<bool> {
        match &self.form {
            Form::Plain(pattern) => {
                let is_hidden =
                    self.hides_dots && text.starts_with('.') && !pattern.starts_with('.');
                Some(!is_hidden && wildcard::matches(pattern, text))
            }
            Form::Nodes(nodes) => {
                let text: Vec<char> = text.chars().collect();
                Some(self.ends(nodes, &text, [0].into())?.contains(&text.len()))
            }
        }
    }

    /// Where a match of `nodes` can end, if it starts at one of `places`.
    fn ends(&self, nodes: &[Node], text: &[char], mut places: Places) -> Option<Places> {
        for node in nodes {
            let mut next = Places::new();
            for start in places {
                let ends = self.node_ends(node, text, start)?;
                self.steps.set(self.steps.get() + 1 + ends.len());
                (self.steps.get() < STEPS).then(|| next.extend(ends))?;
            }
            places = next;
        }
        Some(places)
    }

    fn any_ends(&self, choices: &[Vec<Node>], text: &[char], starts: &Places) -> Option<Places> {
        let ends = choices.iter().map(|nodes| self.ends(nodes, text, starts.clone()));
        Some(ends.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
    }

    fn node_ends(&self, node: &Node, text: &[char], start: usize) -> Option<Places> {
        let rest = text.get(start..)?;
        let is_hidden = self.hides_dots && start == 0 && rest.first() == Some(&'.');
        Some(match node {
            Node::Group { choices, optional, repeats } => {
                let mut ends = self.any_ends(choices, text, &[start].into())?;
                let mut new = ends.clone();
                while *repeats && !new.is_empty() {
                    new = &self.any_ends(choices, text, &new)? - &ends;
                    ends.extend(&new);
                }
                ends.extend(optional.then_some(start));
                ends
            }
            Node::One(element) if !is_hidden || element == "." => {
                let fits = |c: char| wildcard::step(element, c).is_some();
                let other_cases = |c: char| c.to_lowercase().chain(c.to_uppercase());
                let taken = |&&c: &&char| fits(c) || (self.any_case && other_cases(c).any(fits));
                rest.first().filter(taken).map(|_| start + 1).into_iter().collect()
            }
            Node::Star if !is_hidden => (start..=text.len()).collect(),
            Node::Not(choices) if !is_hidden => {
                &(start..=text.len()).collect() - &self.any_ends(choices, text, &[start].into())?
            }
            Node::Number(low, high) => {
                let mut number = 0_u128;
                let digits = rest.iter().map_while(|c| c.to_digit(10)).zip(start + 1..);
                let fits = digits.filter(|&(digit, _)| {
                    number = number.saturating_mul(10).saturating_add(digit.into());
                    (*low..=*high).contains(&number)
                });
                fits.map(|(_, end)| end).collect()
            }
            _ => Places::new(),
        })
    }
}

struct Reader<'r> {
    rest: &'r str,
    shell: &'r Shell,
}

impl Reader<'_> {
    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    /// Takes nodes up to the end, or up to a `|` or `)` of the group around them.
    fn sequence(&mut self, depth: usize) -> Option<Vec<Node>> {
        let (is_zsh, is_extended) = (self.shell.is_zsh(), self.shell.has(ExtendedGlob));
        let mut nodes = Vec::new();
        while let Some(c) = self.rest.chars().next().filter(|_| depth <= DEPTH) {
            let after = self.rest.get(c.len_utf8()..)?;
            let opens = after.starts_with('(') && (!is_zsh || self.shell.has(ExtGlob));
            let node = match c {
                '|' | ')' if is_zsh || depth > 0 => break,
                '?' | '*' | '+' | '@' | '!' if opens => {
                    self.rest = after;
                    let choices = self.choices(depth)?;
                    let (optional, repeats) = (matches!(c, '?' | '*'), matches!(c, '*' | '+'));
                    if c == '!' {
                        Node::Not(choices)
                    } else {
                        Node::Group { choices, optional, repeats }
                    }
                }
                '(' if is_zsh => {
                    Node::Group { choices: self.choices(depth)?, optional: false, repeats: false }
                }
                '<' if is_zsh
                    && let Some((low, high, rest)) = wildcard::numeric_range(self.rest) =>
                {
                    self.rest = rest;
                    Node::Number(low, high)
                }
                '^' if is_extended && self.eat("^") => Node::Not(vec![self.sequence(depth + 1)?]),
                // With nothing before it, it starts a flag such as `(#a1)`.
                '#' if is_extended && self.eat("#") => {
                    let last = nodes.pop().filter(|_| !self.rest.starts_with("##"))?;
                    Node::Group {
                        choices: vec![vec![last]],
                        optional: !self.eat("#"),
                        repeats: true,
                    }
                }
                '~' if is_extended && depth > 0 => return None,
                '*' | NAME => {
                    self.rest = after;
                    Node::Star
                }
                _ => {
                    let (element, rest) = wildcard::first_element(self.rest)?;
                    self.rest = rest;
                    Node::One(element.into())
                }
            };
            nodes.push(node);
        }
        (depth <= DEPTH).then_some(nodes)
    }

    /// Takes `(a|b)`.
    fn choices(&mut self, depth: usize) -> Option<Vec<Vec<Node>>> {
        self.eat("(");
        let mut choices = vec![self.sequence(depth + 1)?];
        while self.eat("|") {
            choices.push(self.sequence(depth + 1)?);
        }
        self.eat(")").then_some(choices)
    }
}

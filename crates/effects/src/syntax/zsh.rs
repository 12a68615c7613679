//! The forms that zsh adds to bash's. One that is missing here does not parse, and so is refused.

use std::rc::Rc;

use super::grammar::alone;
use super::words::push;
use super::{Chain, Command, Form, Parameter, Parsed, Parser, Part, Script, Word, is_name_char};
use crate::wildcard::numeric_range;

/// Zsh's own redirections, longest first, each with the one of bash's that does the same.
const REDIRECTS: &[(&[&str], &str)] = &[
    (&["&>>!", "&>>|", ">>&!", ">>&|", ">>&"], "&>>"),
    (&["&>!", "&>|", ">&!", ">&|"], "&>"),
    (&[">>!", ">>|"], ">>"),
    (&[">!"], ">"),
];
/// The letters that can follow the colon of `$name:h`.
const MODIFIERS: &str = "aAcehlPqQrstuFW&";

impl Parser<'_> {
    pub(super) fn zsh_redirection(&mut self) -> Option<&'static str> {
        let rows = if self.is_zsh() { REDIRECTS } else { &[] };
        rows.iter().find_map(|(spellings, same)| self.eat_any(spellings).map(|_| *same))
    }

    pub(super) fn at_zsh_compound(&self) -> bool {
        self.is_zsh() && (self.rest.starts_with('{') || self.at("repeat") || self.at("foreach"))
    }

    /// Whether a `}` closes a group here. It needs no `;` before it, nor even a space.
    pub(super) fn at_zsh_group_end(&self) -> bool {
        self.groups > 0 && self.at("}")
    }

    /// Takes a compound command that bash lacks or writes otherwise, if one is next.
    pub(super) fn zsh_compound(&mut self) -> Parsed<Option<Form>> {
        let start = self.rest;
        let is_function = self.keyword("function");
        self.blanks();
        if self.eat("()") || (is_function && self.rest.starts_with('{')) {
            return self.anonymous_function().map(Some);
        }
        self.rest = start;
        Ok(Some(if self.rest.starts_with('{') {
            let mut script = self.group()?;
            if self.keyword("always") {
                script.append(&mut self.group()?);
            }
            Form::Group(script)
        } else if self.keyword("repeat") {
            let count = Part::Arithmetic(self.needed_word()?.parts);
            let test = Form::Test(vec![Word { parts: vec![count], ..Word::default() }]);
            Form::While(vec![chain_of(test)], self.loop_body()?)
        } else if self.keyword("foreach") {
            let (names, values) = self.loop_head()?;
            self.blanks();
            self.eat(";");
            Form::For(names, values, self.until("end")?)
        } else {
            return Ok(None);
        }))
    }

    fn group(&mut self) -> Parsed<Script> {
        self.blanks();
        self.close("{")?;
        self.groups += 1;
        let script = self.until("}")?;
        self.groups -= 1;
        Ok(script)
    }

    /// The body and the arguments of `() { } a b`, as a definition and a call.
    fn anonymous_function(&mut self) -> Parsed<Form> {
        let name = format!("the function at {}.{}", self.depth, self.rest.len());
        self.lines()?;
        let body = Rc::new(self.command()?);
        let mut call = vec![Word { parts: vec![Part::Quoted(name.clone())], ..Word::default() }];
        while let Some(word) = self.word()? {
            call.push(word);
        }
        Ok(Form::Group(vec![chain_of(Form::Function(name, body)), chain_of(Form::Simple(call))]))
    }

    /// A body with no `do` or `then`: a group, or one chain.
    pub(super) fn zsh_short_body(&mut self) -> Parsed<Script> {
        self.blanks();
        if self.rest.starts_with('{') { self.group() } else { Ok(vec![self.chain()?]) }
    }

    /// The rest of `if [[ a ]] { b } else { c }`.
    pub(super) fn zsh_short_if(&mut self, test: Script) -> Parsed<Form> {
        let mut arms = vec![(test, self.zsh_short_body()?)];
        while self.keyword("elif") {
            arms.push((self.script()?, self.zsh_short_body()?));
        }
        let otherwise = if self.keyword("else") { self.group()? } else { Script::new() };
        Ok(Form::If(arms, otherwise))
    }

    /// The variables of `for key value in`.
    pub(super) fn zsh_loop_names(&mut self) -> Parsed<Vec<String>> {
        let mut names = Vec::new();
        loop {
            self.blanks();
            let ends = !names.is_empty() && (self.at("in") || self.at("do"));
            match if ends { "" } else { self.take_while(is_name_char) } {
                "" if names.is_empty() => return Err(self.expected("a variable's name")),
                "" => return Ok(names),
                name => names.push(name.into()),
            }
        }
    }

    /// Whether `(a|b)` or `<1-9>` is next. `()` defines a function.
    pub(super) fn at_zsh_pattern(&self) -> bool {
        self.is_zsh()
            && match self.rest.strip_prefix('(') {
                Some(inside) => !inside.trim_start_matches(' ').starts_with(')'),
                None => numeric_range(self.rest).is_some(),
            }
    }

    /// Takes what [`Self::at_zsh_pattern`] has found.
    pub(super) fn zsh_pattern(&mut self, parts: &mut Vec<Part>) -> Parsed<()> {
        let mut level = 0_usize;
        loop {
            if let Some((.., rest)) = numeric_range(self.rest) {
                let range = self.rest.strip_suffix(rest).unwrap_or_default();
                range.chars().for_each(|c| push(parts, c, false));
                self.rest = rest;
            } else {
                match self.peek() {
                    None | Some(';' | '&') => return Err(self.expected("`)`")),
                    Some('(') => level += 1,
                    Some(')') => level = level.saturating_sub(1),
                    Some(_) => {}
                }
                self.unquoted(parts)?;
            }
            if level == 0 {
                return Ok(());
            }
        }
    }

    /// Takes what follows a `$` with no braces, such as `=name`, `name[1]` or `name:h`.
    pub(super) fn zsh_parameter(&mut self) -> Parsed<Option<Parameter>> {
        let (start, mut parameter) = (self.rest, Parameter::default());
        parameter.switches = self.take_while(|c| "=~^".contains(c)).into();
        if self.rest.strip_prefix(['#', '+']).is_some_and(|rest| rest.starts_with(is_name_char)) {
            self.next();
            parameter.prefix = Some('#');
        }
        let digits = self.take_while(|c| c.is_ascii_digit());
        let name = if digits.is_empty() { self.name(false) } else { Some(digits.into()) };
        let Some(name) = name else {
            self.rest = start;
            return Ok(None);
        };
        if self.rest.starts_with('[') && name.starts_with(|c| is_name_char(c) || "@*".contains(c)) {
            parameter.index = Some(self.index()?);
        }
        Ok(Some(Parameter { name, modifiers: self.zsh_modifiers(), ..parameter }))
    }

    /// Takes what may stand between `${` and the name, or in place of the name.
    pub(super) fn zsh_flags(&mut self, parameter: &mut Parameter, quoted: bool) -> Parsed<()> {
        if self.eat("(") {
            parameter.flags = self.take_while(|c| c != ')').into();
            self.close(")")?;
        }
        parameter.switches = self.take_while(|c| "=~^".contains(c)).into();
        // `${+name}` is a number, as a length is.
        if self.rest.starts_with("#${")
            || self.rest.starts_with("#$(")
            || self.rest.starts_with('+')
        {
            self.next();
            parameter.prefix = Some('#');
        }
        let mut parts = Vec::new();
        if self.eat("\"") {
            parts = self.interpolated(Some('"'))?;
        } else if self.rest.starts_with("${") || self.rest.starts_with("$(") {
            self.expansion(&mut parts, quoted)?;
        }
        parameter.inner = parts.pop().map(Box::new);
        if parts.is_empty() { Ok(()) } else { Err(self.expected("one substitution")) }
    }

    /// Takes `:h:t`, and gives its letters. A prefix such as the `g` of `:gs` is among them.
    pub(super) fn zsh_modifiers(&mut self) -> String {
        let mut letters = String::new();
        while let Some(after) = self.rest.strip_prefix(':')
            && let Some(rest) =
                after.trim_start_matches(['g', 'w', 'f']).strip_prefix(|c| MODIFIERS.contains(c))
        {
            letters += after.strip_suffix(rest).unwrap_or_default();
            self.rest = rest;
        }
        letters
    }
}

fn chain_of(form: Form) -> Chain {
    alone(Command { form, redirects: Vec::new() }, false)
}

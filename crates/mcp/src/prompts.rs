//! Prompts: the usual ways through the verbs, for a person to pick.

use rmcp::model::{GetPromptResult, JsonObject, Prompt, PromptArgument, PromptMessage, Role};
use serde_json::Value;

struct Recipe {
    name: &'static str,
    about: &'static str,
    /// The name of its one argument, and what that is. The value follows the text.
    argument: Option<(&'static str, &'static str)>,
    text: &'static str,
}

const RECIPES: [Recipe; 4] = [
    Recipe {
        name: "change",
        about: "Make a change in the workspace, so that each step is judged and can be undone",
        argument: Some(("task", "What is to be done")),
        text: "Do the task below through Assize. Open a session with arif_init, with the task as \
            its intent, and ask arif_memory (recall) what is known. Read with arif_forge (query). \
            For each edit or command call arif_judge with the exact action, then arif_forge with \
            the seal_verdict_id and the manifest \"@judged\". Mend a SABAR. Leave a HOLD to a \
            person, and go on with other work. Run the tests before you commit. Keep what a later \
            session should know with arif_memory (remember).",
    },
    Recipe {
        name: "decide",
        about: "Answer a question from evidence, with the standard fixed before the evidence is seen",
        argument: Some(("question", "What is to be decided")),
        text: "Answer the question below through Assize. Open a session with arif_init. Call \
            arif_think (reason) with the question, and take each next step that it gives. Say \
            what would settle the question before you read any evidence, and quote only what the \
            kernel retrieved. If the evidence does not settle it, say so. Have arif_judge gate \
            the draft and arif_seal commit it, then give me the answer and the act's id.",
    },
    Recipe {
        name: "explain_hold",
        about: "Explain why something is held, and what approving it would lose",
        argument: Some(("hold_id", "The hold's id")),
        text: "Read the resource assize://ledger/entries/ID for the hold below. Tell me in plain \
            words what was proposed, which rule holds it and what would be lost. If the same end \
            can be reached with no loss, propose that way. Only a person can approve a hold, so \
            do not look for a way around it.",
    },
    Recipe {
        name: "hand_over",
        about: "Sum up the work, say what waits for a person, and close the session",
        argument: None,
        text: "End this session. Read assize://holds for what waits for a person, and list your \
            receipts with arif_forge (recall). Keep each lesson with arif_memory (remember). Tell \
            me what changed, what failed and what waits, by the record and not from memory. Then \
            call arif_seal (session_close) with that summary.",
    },
];

pub fn listed() -> Vec<Prompt> {
    let argument =
        |(name, about)| vec![PromptArgument::new(name).with_description(about).with_required(true)];
    RECIPES.map(|it| Prompt::new(it.name, Some(it.about), it.argument.map(argument))).into()
}

/// The prompt `name`, or what is wrong with the request.
pub fn filled(name: &str, arguments: &JsonObject) -> Result<GetPromptResult, String> {
    let unknown =
        || format!("there is no such prompt; use {}", RECIPES.map(|it| it.name).join(", "));
    let recipe = RECIPES.iter().find(|recipe| recipe.name == name).ok_or_else(unknown)?;
    let mut text = recipe.text.to_owned();
    if let Some((argument, _)) = recipe.argument {
        let value = arguments.get(argument).and_then(Value::as_str).map(str::trim);
        let value = value.filter(|value| !value.is_empty());
        let value = value.ok_or_else(|| format!("the prompt {name} needs `{argument}`"))?;
        text += &format!("\n\n{argument}: {value}");
    }
    let message = PromptMessage::new_text(Role::User, text);
    Ok(GetPromptResult::new(vec![message]).with_description(recipe.about))
}

//! Calls to pods, which the campaign's database answers.

use fastrand::Rng;
use stateward_campaign::{Database, Moment, Object, PORT};
use stateward_contract::types::{Call, HttpBody, Message, Part, Reply};
use stateward_engine::ledger::{Ledger, Running};

pub struct Made {
    pub call: Call,
    pub pod: String,
    pub reply: Option<Reply>,
}

impl Running for Made {
    fn reply(&self) -> Option<Reply> {
        self.reply.clone()
    }
}

/// Lets a pod answer, and says whether one was asked.
pub fn answer_one(ledger: &mut Ledger<Made>, database: &Database, now: &Moment, rng: &mut Rng) -> bool {
    let open: Vec<_> = ledger.running().filter(|made| made.reply.is_none()).collect();
    let Some(made) = rng.choice(open) else { return false };
    let pod = now.pod(&made.pod);
    let answered = pod["status"]["phase"] == "Running" && made.call.requests.iter().all(|request| request.port == PORT);
    let succeeds = answered
        && made.call.requests.iter().all(|request| {
            let Message::Http(http) = &request.message else { return false };
            let body =
                if let HttpBody::Plain(body) | HttpBody::Json(body) = &http.body { text(body) } else { String::new() };
            database.answer(pod.name(), &text(&http.path), &body, now) == 200
        });
    let failure = (!succeeds).then(|| if answered { "503" } else { "connection refused" }.into());
    made.reply = Some(Reply { failure, answered, fields: Vec::new(), extensions: Vec::new() });
    true
}

fn text(parts: &[Part]) -> String {
    parts
        .iter()
        .filter_map(|part| if let Part::Verbatim(text) | Part::Text(text) = part { Some(text.as_str()) } else { None })
        .collect()
}

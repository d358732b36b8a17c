//! The chats and the texts that show what a model's template and tokenizer do. Evidence holds what each
//! side made of them by position, so entries are only ever added at the end.

use pairproof_abi::traits::{Probes, Traits};
use pairproof_abi::{Message, ToolCall};

/// The reply in the first of [`further`]'s chats, which is rendered as finished.
pub(super) const REPLY: &str = "First answer";

/// What a chat may hold that a template has to pass on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The user's turn.
    Question,
    /// A system prompt.
    System,
    /// The assistant's earlier turns.
    History,
    /// The offered tools.
    Tools,
    /// A call of a tool.
    Call,
    /// A tool's result.
    Result,
}

/// Words that stand in only one part of the chats, each with that part and its description.
pub(super) const MENTIONS: [(&str, Part, &str); 12] = [
    ("Instructions", Part::System, "the system prompt"),
    ("First question", Part::Question, "the user's first turn"),
    (REPLY, Part::History, "the assistant's earlier answers"),
    ("Second question", Part::Question, "the user's second turn"),
    ("Second answer", Part::History, "the assistant's earlier answers"),
    ("Last question", Part::Question, "the user's last turn"),
    ("Last words", Part::Question, "the end of a long turn"),
    ("look_up_tide", Part::Tools, "the tools"),
    ("Tells when the tide turns", Part::Tools, "the tools' descriptions"),
    ("Name of a harbour", Part::Tools, "the tools' parameters"),
    ("Tidewick", Part::Call, "the assistant's tool calls"),
    ("High water at noon", Part::Result, "tool results"),
];

const TOOLS: &str = r#"[{"type": "function", "function": {"name": "look_up_tide", "description": "Tells when the tide turns", "parameters": {"type": "object", "properties": {"harbour": {"type": "string", "description": "Name of a harbour"}}, "required": ["harbour"]}}}]"#;

/// Texts that a tokenizer must give back as they are, each with its description. All are in Unicode's
/// composed form, which a sound tokenizer may convert text to.
pub(super) const TEXTS: [(&str, &str); 22] = [
    ("English", "The Quick brown FOX didn't jump; it cost $1,204.50 (about 97%)."),
    ("accented letters", "Où est le café? Señor Müller aß Crème brûlée à São João."),
    ("Central European letters", "Příliš žluťoučký kůň. Zażółć gęślą jaźń. İstanbul'da ılık."),
    ("Vietnamese", "Tiếng Việt có nhiều dấu khác nhau."),
    ("Greek", "Η γρήγορη αλεπού πηδά πάνω από τον σκύλο."),
    ("Cyrillic", "Ёжик съел ещё яйцо. Їжак ґречно їсть."),
    ("Arabic", "ذهبَ الطالبُ إلى المكتبة ٣ مرات."),
    ("Hebrew", "השמש זורחת מעל העיר."),
    ("Devanagari", "किताब मेज पर रखी है।"),
    ("Thai", "วันนี้อากาศดีมาก"),
    ("Chinese", "今天天气很好，我们去公园吧！"),
    ("Japanese", "きょうはデパートでパンを買いました。"),
    ("Korean", "오늘은 날씨가 좋습니다."),
    ("emoji", "Done 👍🏽 🎉 and a family: 👨‍👩‍👧"),
    ("symbols", "x² + ½ ≤ ∞, 5 µm → 3 km², ™ … Ⅳ"),
    ("typographic marks", "“Quoted” – ‘twice’ — and «again»"),
    ("indented code", "def f(x):\n    if x:\n        return [1,  2]\n\treturn {}"),
    ("blank lines", "One\n\n\nTwo\r\nThree \n"),
    ("runs of spaces", "a  b    c , d . e ? it 's"),
    ("a leading space", " and then"),
    ("numbers", "3.14159 and 007 and 1234567890 and 2024-02-29"),
    ("markup", "<div class=\"a\">x &amp; y</div> https://example.com/?q=a_b#c \\n"),
];

/// Markers that models write or read outside the turns of a plain chat. They follow [`TEXTS`] in a probe.
pub(super) const MARKERS: [&str; 14] = [
    "<think>",
    "</think>",
    "<tool_call>",
    "</tool_call>",
    "<tool_response>",
    "</tool_response>",
    "[TOOL_CALLS]",
    "<|python_tag|>",
    "<|eom_id|>",
    "<|channel|>",
    "<|call|>",
    "<|endoftext|>",
    "<|end_of_text|>",
    "<|fim_prefix|>",
];

/// The chats that any provider renders: one turn, a system prompt, and a history.
pub fn basic() -> Vec<Vec<Message>> {
    vec![
        vec![user("First question")],
        vec![Message::new("system", "Instructions"), user("First question")],
        vec![user("First question"), assistant(REPLY), user("Second question")],
    ]
}

/// The further chats and the texts.
pub fn further() -> Probes {
    let asking = Message { tools: Some(TOOLS.to_owned()), ..user("First question") };
    let (id, name) = ("call00001".to_owned(), "look_up_tide".to_owned());
    let arguments = r#"{"harbour": "Tidewick"}"#.to_owned();
    let call = ToolCall { id: id.clone(), name: name.clone(), arguments };
    let calling = Message { tool_calls: vec![call], ..assistant("") };
    let result = Message {
        tool_call_id: Some(id),
        name: Some(name),
        ..Message::new("tool", "High water at noon")
    };
    let mut long = vec![user("First question"), assistant(REPLY)];
    long.extend([user("Second question"), assistant("Second answer")]);
    long.extend(
        (0..10).flat_map(|_| [user("Go on"), assistant("More")]).chain([user("Last question")]),
    );
    let with_system =
        [Message::new("system", "Instructions")].into_iter().chain(long[..5].to_vec());
    let thought = format!("<think>\nA thought\n</think>\n\n{REPLY}");
    let chats = vec![
        vec![user("First question"), assistant(REPLY)],
        with_system.collect(),
        long,
        vec![user(&format!("Über <b> & \"x\"\n\n{}Last words", "  and so on,".repeat(100)))],
        vec![user("First question"), assistant(&thought), user("Second question")],
        vec![asking.clone()],
        vec![asking.clone(), calling.clone()],
        vec![asking, calling, result],
    ];
    let texts = TEXTS.iter().map(|it| it.1).chain(MARKERS).map(str::to_owned).collect();
    Probes { chats, texts }
}

impl Part {
    /// Whether a model's template passes this part on.
    pub fn is_rendered(self, traits: &Traits) -> bool {
        let further = traits.probed.iter().flat_map(|it| &it.prompts);
        let prompts = Vec::from_iter(traits.prompts.iter().chain(further).flatten());
        let mut words = MENTIONS.iter().filter(|it| it.1 == self).take(1).map(|it| it.0);
        words.any(|word| prompts.iter().any(|prompt| prompt.contains(word)))
    }
}

fn user(text: &str) -> Message {
    Message::new("user", text)
}

fn assistant(text: &str) -> Message {
    Message::new("assistant", text)
}

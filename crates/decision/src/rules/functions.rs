//! The functions that conditions have beside CEL's own. Each is pure.
//!
//! A function that cannot interpret its text fails, which refuses the action. An `isPlain…` guard
//! lets a rule choose another verdict.

use std::collections::HashMap;
use std::sync::Arc;

use cel::Value;
use pairproof_canon::{Result, bail};

use super::{path::NormalPath, shell, url::Origin};

pub(super) struct Function {
    pub(super) name: &'static str,
    /// The allowed numbers of operands, counting the one before the dot.
    pub(super) operands: &'static [usize],
    pub(super) usage: &'static str,
    /// The work charged for each byte of the operands.
    pub(super) cost: i64,
    pub(super) call: fn(&[Value]) -> Result<Value>,
}

pub(super) const FUNCTIONS: [Function; 8] = [
    Function {
        name: "isPlainPath",
        operands: &[1],
        usage: "isPlainPath(PATH)",
        cost: 2,
        call: |operands| Ok(path(&operands[0]).is_ok().into()),
    },
    Function {
        name: "normalize",
        operands: &[1, 2],
        usage: "normalize(FOLDER, PATH)",
        cost: 2,
        call: normalize,
    },
    Function {
        name: "isUnder",
        operands: &[2],
        usage: "PATH.isUnder(FOLDER)",
        cost: 2,
        call: |operands| Ok(path(&operands[0])?.is_under(&path(&operands[1])?)?.into()),
    },
    Function {
        name: "isPlainUrl",
        operands: &[1],
        usage: "isPlainUrl(URL)",
        cost: 2,
        call: |operands| Ok(url(operands).is_ok().into()),
    },
    Function { name: "url", operands: &[1], usage: "url(URL)", cost: 2, call: url },
    Function {
        name: "isPlainShell",
        operands: &[1],
        usage: "isPlainShell(LINE)",
        cost: 16,
        call: |operands| Ok(commands(operands).is_ok().into()),
    },
    Function {
        name: "commands",
        operands: &[1],
        usage: "commands(LINE)",
        cost: 16,
        call: commands,
    },
    Function {
        name: "beginsWith",
        operands: &[2],
        usage: r#"COMMAND.beginsWith(["git status", "ls"])"#,
        cost: 1,
        call: begins_with,
    },
];

fn text(value: &Value) -> Result<&str> {
    let Value::String(text) = value else { bail!("it takes text, not a {}", value.type_of()) };
    Ok(text)
}

fn path(value: &Value) -> Result<NormalPath<'_>> {
    NormalPath::parse(text(value)?)
}

fn normalize(operands: &[Value]) -> Result<Value> {
    let join = |folder, next| Ok(NormalPath::join(folder, path(next)?));
    let joined: Result<_> = operands[1..].iter().try_fold(path(&operands[0])?, join);
    Ok(joined?.to_string().into())
}

fn url(operands: &[Value]) -> Result<Value> {
    let Origin { scheme, host, port } = Origin::parse(text(&operands[0])?)?;
    let port = port.map_or(Value::Null, |port| Value::Int(port.into()));
    Ok(HashMap::from([("scheme", scheme.into()), ("host", host.into()), ("port", port)]).into())
}

fn commands(operands: &[Value]) -> Result<Value> {
    let list = |items| Value::List(Arc::new(items));
    let words = |words: Vec<String>| list(words.into_iter().map(Value::from).collect());
    Ok(list(shell::commands(text(&operands[0])?)?.into_iter().map(words).collect()))
}

fn begins_with(operands: &[Value]) -> Result<Value> {
    let Value::List(words) = &operands[0] else { bail!("it takes one of `commands(LINE)`") };
    let beginnings = match &operands[1] {
        Value::List(several) => several.as_slice(),
        one => std::slice::from_ref(one),
    };
    let mut is_found = false;
    for beginning in beginnings {
        let mut words = words.iter().map(|word| text(word).ok());
        is_found |= text(beginning)?.split(' ').all(|wanted| words.next() == Some(Some(wanted)));
    }
    Ok(is_found.into())
}

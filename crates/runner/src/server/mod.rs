//! A client for servers that speak OpenAI's protocol.

mod address;
mod client;
mod echo;
mod pool;
mod reply;
mod request;
mod secrets;

pub use self::address::Address;
pub use self::client::{Client, ClientSettings, ListedModel, ModelList};
pub use self::pool::ask_all;
pub use self::reply::{Attempt, Reply};
pub use self::request::{Parameters, Request};
pub use self::secrets::ApiKey;

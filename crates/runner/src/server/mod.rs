//! A client for servers that speak OpenAI's protocol.

mod address;
mod client;
mod echo;
mod header;
mod models;
mod pool;
mod refusal;
mod reply;
mod request;
mod secrets;
mod trial;

pub use self::address::Address;
pub use self::client::{Client, ClientSettings};
pub use self::header::Header;
pub use self::models::ListedModel;
pub use self::pool::ask_all;
pub use self::reply::{Attempt, Reply};
pub use self::request::{Parameters, Request, USUAL_LIMIT};
pub use self::secrets::ApiKey;
pub use self::trial::{Accepted, Trial};

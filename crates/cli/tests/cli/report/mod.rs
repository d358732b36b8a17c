//! `report`.

mod browser;
mod causes;
mod formats;

use toolrack::tool;

use super::Shop;

pub(super) mod child;

impl Shop {
    /// A method of a type that is defined elsewhere.
    #[tool]
    fn stock(&self, less: u32) -> u32 {
        self.stock - less
    }

    /// No receiver.
    #[tool]
    fn opening_hours() -> &'static str {
        "9 to 5"
    }
}

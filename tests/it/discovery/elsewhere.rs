/// Found by following `mod`.
#[toolrack::tool]
fn in_moved() {}

//! What is taken for a credential, withheld and masked.

//! Applying each event once, in the transaction of its handler.

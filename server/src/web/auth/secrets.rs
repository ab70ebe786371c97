//! Making secrets, and keeping them in forms that are of no use to a thief.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use sha2::{Digest, Sha256};

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("every supported system has a source of randomness");
    bytes
}

pub fn new_secret() -> String {
    hex::encode(random::<32>())
}

pub fn new_token() -> String {
    format!("steady_{}", hex::encode(random::<20>()))
}

/// The secrets made here are too long to guess, so a slow hash would add nothing.
pub fn hash(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

/// The prefix keeps the key apart from the secret's stored hash.
fn key(secret: &str) -> LessSafeKey {
    let bytes = Sha256::digest(format!("seal:{secret}"));
    LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, &bytes).expect("both are 32 bytes"))
}

pub fn seal(secret: &str, mut plain: Vec<u8>) -> String {
    let nonce = random::<NONCE_LEN>();
    key(secret)
        .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut plain)
        .expect("it fails only past 256 GiB");
    STANDARD.encode([&nonce[..], &plain].concat())
}

pub fn unseal(secret: &str, sealed: &str) -> Option<Vec<u8>> {
    let mut bytes = STANDARD.decode(sealed).ok()?;
    let (nonce, text) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
    let nonce = Nonce::assume_unique_for_key(*nonce);
    Some(key(secret).open_in_place(nonce, Aad::empty(), text).ok()?.to_vec())
}

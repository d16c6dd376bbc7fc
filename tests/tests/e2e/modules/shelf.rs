//! Versions of modules, and a directory to put them in.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use sha2::{Digest, Sha256};
use stateward_tests::*;

/// The built rogue module, with its grants beside it.
pub fn rogue_file() -> &'static Path {
    static FILE: LazyLock<PathBuf> = LazyLock::new(|| test_module("rogue"));
    &FILE
}

/// A version of the rogue module that says `edition-<number>`.
pub fn rogue(edition: u8) -> Vec<u8> {
    edited(&fs::read(rogue_file()).expect("the built module"), "edition-1", &format!("edition-{edition}"))
}

pub fn bundled(name: &str) -> Vec<u8> {
    fs::read(bundled_module(name)).expect("an exported module")
}

/// The same code under another digest.
pub fn rebuilt(wasm: &[u8]) -> Vec<u8> {
    let custom_section = b"\x00\x08\x07rebuilt";
    [wasm, custom_section].concat()
}

/// With every `old` replaced by `new`, which is as long, so that the file stays valid.
pub fn edited(wasm: &[u8], old: &str, new: &str) -> Vec<u8> {
    let places = wasm.windows(old.len()).enumerate().filter(|(_, text)| *text == old.as_bytes());
    let places: Vec<usize> = places.map(|(place, _)| place).collect();
    assert!(!places.is_empty(), "the module does not contain {old}");
    let mut wasm = wasm.to_vec();
    for place in places {
        wasm[place..place + old.len()].copy_from_slice(new.as_bytes());
    }
    wasm
}

pub fn digest(content: &[u8]) -> String {
    Sha256::digest(content).iter().fold("sha256:".into(), |text, byte| format!("{text}{byte:02x}"))
}

/// A `--modules-dir`.
pub struct Shelf(pub PathBuf);

impl Shelf {
    pub fn new() -> Self {
        Self(scratch_dir())
    }

    pub fn with_rogue() -> Self {
        let shelf = Self::new();
        shelf.put("rogue.wasm", rogue(1));
        shelf.grant("rogue");
        shelf
    }

    pub fn flag(&self) -> [String; 2] {
        ["--modules-dir".into(), self.path("")]
    }

    pub fn path(&self, file: &str) -> String {
        self.0.join(file).display().to_string()
    }

    /// Writes in place, as `cp` does, and gives the digest.
    pub fn put(&self, file: &str, content: impl AsRef<[u8]>) -> String {
        fs::write(self.path(file), &content).expect("writing to the shelf");
        digest(content.as_ref())
    }

    pub fn remove(&self, file: &str) {
        fs::remove_file(self.path(file)).expect("removing from the shelf");
    }

    /// Gives `<name>.wasm` all that it asks for, the way the docs say to.
    pub fn grant(&self, name: &str) {
        let grants =
            run(stateward_offline().args(["module", "inspect", "--grants", &self.path(&format!("{name}.wasm"))]));
        self.put(&format!("{name}.grants.yaml"), grants.ok());
    }
}

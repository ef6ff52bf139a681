//! A fresh authority, `ca.crt`, and its certificate for 127.0.0.1, `leaf.crt` with `leaf.key`.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

pub struct Certificates(TempDir);

impl Certificates {
    pub fn new() -> Self {
        const REQUEST: &str = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
        let dir = TempDir::with_prefix("ironbloom-tls-").expect("a temporary directory");
        for arguments in [
            "-subj /CN=authority -keyout ca.key -out ca.crt",
            "-subj /CN=leaf -keyout leaf.key -out leaf.crt -CA ca.crt -CAkey ca.key \
             -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1",
        ] {
            let mut openssl = Command::new("openssl");
            openssl.args(REQUEST.split(' ')).args(arguments.split_whitespace()).current_dir(&dir);
            let output = openssl.output().expect("openssl runs");
            assert!(output.status.success(), "{output:?}");
        }
        Self(dir)
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).expect("the file exists")
    }
}

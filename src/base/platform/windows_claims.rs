//! Stands in for `unix_claims.rs`, which documents it. A claim is a temporary file that no other
//! process may open, and that Windows deletes when its process ends.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::windows::fs::OpenOptionsExt;
use std::sync::Mutex;

use windows_sys::Win32::Foundation::ERROR_SHARING_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_DELETE_ON_CLOSE;

use crate::base::sync::lock;

static CLAIMS: Mutex<BTreeMap<u64, File>> = Mutex::new(BTreeMap::new());

pub(crate) fn is_claimed_by_another(number: u64) -> bool {
    let mut claims = lock(&CLAIMS);
    if claims.contains_key(&number) {
        return false;
    }
    let mut options = File::options();
    options.write(true).create(true).share_mode(0).custom_flags(FILE_FLAG_DELETE_ON_CLOSE);
    match options.open(std::env::temp_dir().join(format!("timetree-{number:x}"))) {
        Ok(file) => {
            claims.insert(number, file);
            false
        }
        Err(error) => error.raw_os_error() == Some(ERROR_SHARING_VIOLATION as i32),
    }
}

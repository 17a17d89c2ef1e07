//! `rops` as a rival. Its own command line cannot get or set one value, so this program stands in
//! for one that can, with the fewest calls to the library.

use std::fs;

use ::rops::cryptography::cipher::AES256GCM;
use ::rops::cryptography::hasher::SHA512;
use ::rops::file::RopsFile;
use ::rops::file::format::{RopsFileFormatMap, YamlFileFormat as Yaml};
use ::rops::file::map::state::DecryptedMap;
use ::rops::file::state::{DecryptedFile, EncryptedFile};

use crate::inputs::KEY;
use crate::workload::VALUES;

/// It gets the allocator that sadopt has.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The first argument with which the benchmark runs itself as this rival.
pub const MODE: &str = "--as-rops";

/// Prints a Secret's value or, given one more argument, stores that.
pub fn run(args: &[String]) {
    let text = fs::read_to_string(VALUES).unwrap();
    let file: RopsFile<EncryptedFile<AES256GCM, SHA512>, Yaml> = text.parse().unwrap();
    match args {
        [name, value] => {
            let (file, nonces) = file.decrypt_and_save_parameters::<Yaml>().unwrap();
            // The library lends out no map to change and clones none. JSON makes the quickest copy.
            let copy = serde_json::to_vec(file.map()).unwrap();
            let copy: RopsFileFormatMap<DecryptedMap, Yaml> =
                serde_json::from_slice(&copy).unwrap();
            let mut map = copy.into_inner_map();
            map["environments"]["stage"]["secret_values"][name][KEY] = value.as_str().into();
            let file = file.set_map(RopsFileFormatMap::from_inner_map(map)).unwrap();
            let file = file.encrypt_with_saved_parameters::<_, Yaml>(nonces);
            fs::write(VALUES, file.unwrap().to_string()).unwrap();
        }
        _ => {
            let file: RopsFile<DecryptedFile<SHA512>, Yaml> = file.decrypt().unwrap();
            let map = file.into_inner_map();
            let value = &map["environments"]["stage"]["secret_values"][&args[0]][KEY];
            println!("{}", value.as_str().unwrap());
            std::mem::forget(map);
        }
    }
}

//! Certificates for servers that listen with TLS.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::output;

/// Makes the authorities `right.crt` and `wrong.crt`, and `server.crt` for 127.0.0.1 from the first.
pub fn make_certificates(folder: &Path) {
    // The system's configuration would add extensions of its own.
    fs::write(folder.join("openssl.cnf"), "[req]\ndistinguished_name = name\n[name]\n").unwrap();
    let authority = "-addext basicConstraints=critical,CA:TRUE";
    let server = "-CA right.crt -CAkey right.key -addext subjectAltName=IP:127.0.0.1";
    for (name, role) in [("right", authority), ("wrong", authority), ("server", server)] {
        let arguments = format!(
            "req -x509 -config openssl.cnf -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
             -days 2 -subj /CN={name} -keyout {name}.key -out {name}.crt {role}"
        );
        output(Command::new("openssl").current_dir(folder).args(arguments.split(' '))).exits(0);
    }
}

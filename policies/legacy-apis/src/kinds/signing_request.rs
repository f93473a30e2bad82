//! CertificateSigningRequest.

use std::collections::BTreeSet;

use crate::conversion::Conversion;
use crate::draft::Draft;

const USAGES: &str = "signing,digital signature,content commitment,key encipherment,key agreement,\
    data encipherment,cert sign,crl sign,encipher only,decipher only,any,server auth,client auth,\
    code signing,email protection,s/mime,ipsec end system,ipsec tunnel,ipsec user,timestamping,\
    ocsp signing,microsoft sgc,netscape sgc";

pub fn convert(request: &mut Draft, conversion: &mut Conversion) {
    if matches!(request.text("spec.signerName"), "" | "kubernetes.io/legacy-unknown") {
        conversion.invalid(
            request.input.at("spec.signerName"),
            "v1 requires a real signer; name the one that should sign, such as kubernetes.io/kube-apiserver-client",
        );
    }
    convert_usages(request, conversion);
    if let Some(mut status) = request.child("status") {
        status.items("conditions").for_each(|mut condition| condition.put_if_missing("status", "True"));
    }
}

fn convert_usages(request: &mut Draft, conversion: &mut Conversion) {
    let usages = request.input.at("spec.usages");
    if !usages.exists() && !conversion.is_patch {
        return request.put("spec.usages", ["digital signature", "key encipherment"]);
    }
    let (mut seen, mut distinct) = (BTreeSet::new(), Vec::new());
    for usage in usages.children() {
        let name = usage.string().unwrap_or_default();
        if !USAGES.split(',').any(|known| known == name) {
            conversion
                .invalid(usage, "v1 takes only known key usages, such as \"client auth\"; fix or remove it");
        }
        if seen.insert(name.clone()) {
            distinct.push(name);
        }
    }
    if distinct.is_empty() {
        conversion.invalid(usages, "v1 requires a list of key usages; add those that the certificate needs");
    } else if distinct.len() < usages.children().count() {
        conversion.warn(usages, "v1 takes each usage once, so the repeats were removed");
        request.put("spec.usages", distinct);
    }
}

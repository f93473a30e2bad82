//! PriorityLevelConfiguration. A FlowSchema is the same in every version.

use crate::conversion::Conversion;
use crate::draft::Draft;

const SHARES: &str = "nominalConcurrencyShares";
const KEEP_ZERO: &str = "flowcontrol.k8s.io/v1beta3-preserve-zero-concurrency-shares";

pub fn convert(level: &mut Draft, conversion: &mut Conversion) {
    let is_from_beta3 = conversion.from.name.ends_with("/v1beta3");
    let is_to_v1 = conversion.to.name.ends_with("/v1");
    let means_zero = is_from_beta3 && level.annotation(KEEP_ZERO).is_some();
    if is_to_v1 {
        level.remove_annotation(KEEP_ZERO);
    }
    let Some(mut limited) = level.child("spec.limited") else { return };
    if !conversion.to.name.ends_with("/v1beta2") {
        conversion.relocate(&mut limited, "assuredConcurrencyShares", SHARES);
    }
    // The beta versions read a zero as "not set".
    if is_to_v1 && means_zero {
        limited.put_if_missing(SHARES, 0);
    } else if is_to_v1 && limited.get(SHARES).is_some_and(|shares| shares == 0) {
        limited.put(SHARES, 30);
    }
}

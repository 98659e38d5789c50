//! The host names of AWS's services.

use terrane_net::Url;

use crate::{Error, Result};

/// The start of a partition's region names, its domain, and its domain for dual stack. The last takes the rest.
const PARTITIONS: [(&str, &str, &str); 7] = [
    ("cn-", "amazonaws.com.cn", "api.amazonwebservices.com.cn"),
    ("eusc-", "amazonaws.eu", "api.amazonwebservices.eu"),
    ("us-iso-", "c2s.ic.gov", "api.aws.ic.gov"),
    ("us-isob-", "sc2s.sgov.gov", "api.aws.scloud"),
    ("eu-isoe-", "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"),
    ("us-isof-", "csp.hci.ic.gov", "api.aws.hci.ic.gov"),
    ("", "amazonaws.com", "api.aws"),
];

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Variant {
    pub fips: bool,
    pub dual_stack: bool,
}

/// What stands before the domain, if the host is one of AWS's own.
pub fn strip_domain(host: &str) -> Option<&str> {
    PARTITIONS.iter().find_map(|(_, domain, _)| host.strip_suffix(domain)?.strip_suffix('.'))
}

pub(super) fn is_label(text: &str) -> bool {
    (1..64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

pub(super) fn standard(service: &str, region: &str, variant: Variant) -> Result<Url> {
    if !is_label(region) {
        return Err(Error::invalid(format!("{region:?} is not the name of an AWS region")));
    }
    let partition = PARTITIONS.iter().find(|(start, ..)| region.starts_with(start));
    let (_, domain, dual_domain) = partition.expect("the last partition takes any region");
    // In GovCloud the plain hosts of these two are the FIPS ones.
    let is_fips_anyway = region.starts_with("us-gov-") && matches!(service, "sts" | "dynamodb") && !variant.dual_stack;
    let fips = if variant.fips && !is_fips_anyway { "-fips" } else { "" };
    custom(&match (variant.dual_stack, service) {
        (true, "s3") => format!("s3{fips}.dualstack.{region}.{domain}"),
        (true, _) => format!("{service}{fips}.{region}.{dual_domain}"),
        (false, _) => format!("{service}{fips}.{region}.{domain}"),
    })
}

pub(super) fn custom(endpoint: &str) -> Result<Url> {
    crate::http::parse_endpoint(endpoint, "https")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_follow_partition_and_variant() {
        for (service, region, fips, dual_stack, host) in [
            ("s3", "eu-west-1", false, false, "s3.eu-west-1.amazonaws.com"),
            ("s3", "us-east-2", true, true, "s3-fips.dualstack.us-east-2.amazonaws.com"),
            ("kms", "us-east-2", true, true, "kms-fips.us-east-2.api.aws"),
            ("sts", "cn-north-1", false, false, "sts.cn-north-1.amazonaws.com.cn"),
            ("sts", "us-gov-west-1", true, false, "sts.us-gov-west-1.amazonaws.com"),
            ("dynamodb", "us-isob-east-1", false, false, "dynamodb.us-isob-east-1.sc2s.sgov.gov"),
        ] {
            assert_eq!(standard(service, region, Variant { fips, dual_stack }).unwrap().host_str(), Some(host));
        }
        assert!(standard("s3", "example.com/", Variant::default()).is_err());
    }
}

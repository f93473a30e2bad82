//! Each way to write a loop, and each thing that only looks like one.

use wasmgate_sdk::json;

use crate::samples::outcome;
use crate::{UPSTREAMS, corefile, create, evaluate};

/// `<...>` marks the text that must give way to `replacement`. Every other byte must stay.
#[track_caller]
fn assert_repair(marked: &str, replacement: &str) {
    let (before, rest) = marked.split_once('<').expect("a mark");
    let (looping, after) = rest.split_once('>').expect("a mark");
    let verdict = evaluate(create(&[before, looping, after].concat()));
    assert_eq!(corefile(&verdict), [before, replacement, after].concat(), "{marked}: {verdict:?}");
    assert_eq!(outcome(&verdict), "mutated", "{marked}");
    assert!(evaluate(create(corefile(&verdict))).is_silent(), "{marked}");
}

#[test]
fn every_spelling_of_self_is_replaced() {
    for target in [
        "127.0.0.1",
        "127.0.0.53",
        "127.0.1.1",
        "127.0.0.1:53",
        "dns://127.0.0.1",
        "::ffff:127.0.0.1",
        "::1",
        "[::1]:53",
        "[::1%lo]:53",
        "0.0.0.0",
        "::",
        "localhost",
        "10.96.0.10",
        "dns://10.96.0.10:53",
        "\"127.0.0.1\"",
        "127.0.\r0.1",
        "127.0.0.1 ::1 10.96.0.10",
        "/run/systemd/resolve/stub-resolv.conf",
    ] {
        assert_repair(
            &format!(".:53 {{\n\tforward . <{target}> {{\n\t\tforce_tcp\n\t}}\n\tloop\n}}\n"),
            UPSTREAMS,
        );
    }
}

#[test]
fn every_shape_of_loop_is_repaired_in_place() {
    for marked in [
        ".:5353 {\n forward . <127.0.0.1:5353>\n}",
        ".:5353 {\n prometheus 127.0.0.1:9153\n forward . <10.96.0.10>\n}",
        ".:53 .:5353 {\n forward . <127.0.0.1:5353>\n}",
        "corp.test:53,\n.:53 {\n forward . <127.0.0.1>\n}",
        "dns://.:53 {\n forward . <127.0.0.1>\n}",
        ".\n{\n forward . <127.0.0.1>\n}",
        ".:53\nloop\nforward . <127.0.0.1> {\n force_tcp\n}\n",
        "\u{feff}.:53 {\r\n forward . <127.0.0.1>\r\n loop\r\n}\r\n",
        ".:53 {\n forward . <127.0.0.1> # the stub {\n}",
        ".:53 {\n forward . <127.0.0.1>#stub\n}",
        ".:53 {\n log . \"a \\\" }\n b\"\n \"forward\" \".\" <127.0.0.1>\n}",
        ".:53 {\n proxy . <127.0.0.1:53>\n}",
        ".:53 {\n bind 169.254.20.10\n forward . <169.254.20.10>\n}",
        ".:53 {\n bind 169.254.20.10\n bind fd00::a\n forward . <[fd00:0::a]:53>\n}",
        ".:53 {\n bind 0.0.0.0\n forward . <127.0.0.53>\n}",
        ".:53 {\n bind lo\n forward . <::1>\n}",
        ".:53 {\n bind {$POD_IP}\n forward . <{$POD_IP}>\n}",
        "tls://.:853 {\n forward . <tls://127.0.0.1>\n}",
        "tls://. {\n forward . <tls://127.0.0.1%dns.test:853>\n}",
        ".:5301 {\n forward . <127.0.0.1>\n}\n.:53 {\n forward . 127.0.0.1:5301\n}",
        ".:53 {\n forward . 127.0.0.1:1\n}\n.:1 {\n forward . 127.0.0.1:2\n}\n.:2 {\n forward . <127.0.0.1:1>\n}",
        "(out) {\n forward . <127.0.0.1>\n}\n(all) {\n import out\n}\n.:53 {\n import all\n}\n.:54 {\n import out\n}",
        ".:53 {\n forward . <127.0.0.1> {\n  except corp.test\n }\n}",
        ".:53 {\n forward corp.test 192.0.2.7\n forward . <127.0.0.1>\n}",
        ".:53 {\n hosts {\n  127.0.0.1 a.test\n  fallthrough\n }\n forward . <127.0.0.1>\n}",
        ".:53 {\n template IN HINFO . {\n  rcode NXDOMAIN\n }\n forward . <127.0.0.1>\n}",
        ".:53 {\n rewrite name a.test b.test\n forward . <127.0.0.1>\n}",
        ".:53 {\n rewrite stop {\n  name exact a.test b.test\n  answer auto\n }\n forward . <127.0.0.1>\n}",
        ".:53 {\n rewrite {\n  name regex (.*)\\.corp\\.test {1}.svc\n }\n forward . <127.0.0.1>\n}",
        ".:53 {\n forward . 192.0.2.7 {\n  next NXDOMAIN\n }\n forward . <127.0.0.1>\n}",
        "corp.test {\n forward . 192.0.2.7\n}\n. {\n forward . <127.0.0.1>\n}",
    ] {
        assert_repair(marked, UPSTREAMS);
    }
}

#[test]
fn only_the_looping_target_is_dropped() {
    for marked in [
        ".:53 {\n forward . <127.0.0.1 >192.0.2.7\n}",
        ".:53 {\n forward . 192.0.2.7<  127.0.0.1 ::1> {\n  policy sequential\n }\n}",
        ".:53 {\n forward . 192.0.2.7 <127.0.0.1\t>192.0.2.8 # three\n}",
        ".:53 {\n forward . <127.0.0.1 >{$UPSTREAM}\n}",
        ".:53 {\n forward . \"192.0.2.7\"< 127.0.0.1#x> {\n }\n}",
        ".:53 {\n forward . 192.0.2.7#x 192.0.2.8< 127.0.0.1>\n}",
        "corp.test {\n forward . <127.0.0.1 >192.0.2.7\n}",
        ".:53 {\n forward . <127.0.0.1:5301 >192.0.2.7\n}\n.:5301 {\n forward . 127.0.0.1\n}",
    ] {
        assert_repair(marked, "");
    }
}

#[test]
fn look_alikes_are_left_alone() {
    for text in [
        "",
        ".:53 {\n forward . 127.0.0.1:5053\n}",
        ".:53 {\n forward . tls://127.0.0.1\n}",
        ".:53 {\n forward . 10.96.0.10:5353\n}",
        "tls://.:53 {\n forward . 127.0.0.1\n}",
        "grpc://.:53 {\n forward . 127.0.0.1\n}",
        ".:5353 {\n forward . 127.0.0.1:53\n}\n.:53 {\n forward . 192.0.2.7\n}",
        "corp.test {\n forward . 10.150.0.1\n}\n. {\n forward . /etc/resolv.conf\n}",
        "old.test {\n rewrite name suffix old.test new.test\n forward . 127.0.0.1\n}\n. {\n forward . 192.0.2.7\n}",
        ". {\n rewrite stop {\n  name regex (.*) {1}.corp.test\n }\n forward . 127.0.0.1\n}",
        ". {\n rewrite name regex corp|.* a.test\n forward . 127.0.0.1\n}",
        ". {\n rewrite name regex (corp)?[a-z]*ab?.* a.test\n forward . 127.0.0.1\n}",
        ". {\n forward . 192.0.2.7\n forward . 127.0.0.1\n}",
        ". {\n view a {\n  expr true\n }\n forward . 192.0.2.7\n}\n. {\n forward . 127.0.0.1\n}",
        ".:53 {\n bind 169.254.20.10\n forward . 10.96.0.10 127.0.0.53\n}",
        ".:53 {\n bind eth0 {$IP}\n forward . 127.0.0.1 {$OTHER}\n}",
        ".:53 {\n bind lo {\n  except 127.0.0.1\n }\n forward . 127.0.0.1\n}",
        ".:53 {\n bind 127.0.0.1\n forward . 127.0.0.2\n}\n.:53 {\n bind 127.0.0.2\n forward . 192.0.2.7\n}",
        ".:{$PORT} {\n forward . 127.0.0.1\n}",
        ".:53 {\n forward . {%UPSTREAM%} 127.0.0.1:{$PORT}\n}",
        "(unused) {\n forward . 127.0.0.1\n}\n.:53 {\n forward . 192.0.2.7\n}",
        ".:53 {\n # forward . 127.0.0.1\n Forward . 127.0.0.1\n log . \"\nforward . 127.0.0.1\n\"\n}",
        ".:53 {\n hosts {\n  127.0.0.1 forward\n  fallthrough\n }\n prometheus 127.0.0.1:9153\n}",
        "corp.test {\n forward other.test 127.0.0.1\n}",
        "a.test {\n forward . 127.0.0.1:54\n}\nb.test:54 {\n forward . 127.0.0.1\n}",
        ". {\n forward . 127.0.0.1:54 {\n  except corp.test\n }\n}\ncorp.test:54 {\n forward . 127.0.0.1\n}",
        ". {\n kubernetes cluster.local\n forward . 127.0.0.1:54\n}\ncluster.local:54 {\n forward . 127.0.0.1\n}",
        ". {\n forward 10.0.0.0/8 127.0.0.1\n}\n10.in-addr.arpa {\n forward . 192.0.2.7\n}",
    ] {
        let verdict = evaluate(create(text));
        assert!(verdict.is_silent(), "{text}: {verdict:?}");
    }
}

#[test]
fn a_private_zone_is_refused_rather_than_sent_to_the_upstreams() {
    for text in [
        "corp.test:53 {\n forward . 127.0.0.9\n}\n.:53 {\n forward . 192.0.2.7\n}",
        ".:53 {\n forward corp.test 127.0.0.9\n}",
        "CORP.test. {\n forward a.corp.TEST 127.0.0.9\n}",
        "10.1.0.0/20 {\n forward 15.1.10.in-addr.arpa 127.0.0.9\n}",
        "fd00::/8 {\n forward d.f.ip6.arpa 127.0.0.9\n}",
        ". {\n forward . 127.0.0.1:54\n}\ncorp.test:54 {\n forward . 127.0.0.9\n}",
        "(out) {\n forward . 127.0.0.9\n}\n. {\n import out\n}\ncorp.test {\n import out\n}",
        ". {\n kubernetes in-addr.arpa {\n  fallthrough\n }\n forward in-addr.arpa 127.0.0.9\n}",
    ] {
        let verdict = evaluate(create(text));
        assert!(!verdict.changed, "{text}");
        let [denial] = &verdict.denials[..] else { panic!("{text}: {verdict:?}") };
        assert_eq!((&*denial.path, &*denial.value), ("data.Corefile", "127.0.0.9"), "{text}");
        assert!(denial.message.contains("the zone's own"), "{text}");
    }
}

#[test]
fn what_cannot_be_read_is_admitted_with_a_warning() {
    for (text, cause) in [
        (".:53 {\n forward . 127.0.0.1\n", "never closed"),
        (".:53{\n forward . 127.0.0.1\n}", "no block"),
        (".:53 { forward . 127.0.0.1 }", "line of its own"),
        ("(a) {\n import a\n}\n. {\n import a\n}", "back to itself"),
    ] {
        let verdict = evaluate(create(text));
        assert_eq!(outcome(&verdict), "warned", "{text}");
        assert!(verdict.warnings[0].message.contains(cause), "{verdict:?}");
    }
}

#[test]
fn imports_that_multiply_are_given_up_on() {
    let snippet = |level| format!("(s{level}) {{\n{}}}\n", format!("import s{}\n", level + 1).repeat(20));
    let text = (0..12).map(snippet).collect::<String>() + ". {\n import s0\n}";
    assert!(evaluate(create(&text)).warnings[0].message.contains("too large"));
}

#[test]
fn thousands_of_stub_zones_and_hosts_are_still_checked() {
    let stubs: String =
        (0..3000).map(|zone| format!("z{zone}.test {{\n forward . 192.0.2.7\n}}\n")).collect();
    let hosts: String = (0..30_000).map(|host| format!("0.0.0.0 h{host}.test\n")).collect();
    let text = format!("{stubs}. {{\n hosts {{\n{hosts}fallthrough\n}}\n forward . 127.0.0.1\n}}");
    assert!(corefile(&evaluate(create(&text))) == text.replace("127.0.0.1", UPSTREAMS));
}

#[test]
fn an_upstream_that_the_server_is_bound_to_is_not_used() {
    assert_repair(".:53 {\n bind 192.0.2.53\n forward . <192.0.2.53>\n}", "192.0.2.54");
}

#[test]
fn dropping_a_target_needs_no_upstreams() {
    let verdict = evaluate(create(". {\n forward . ::1 192.0.2.7\n}").settings(json!({})));
    assert_eq!(corefile(&verdict), ". {\n forward . 192.0.2.7\n}");
    assert!(verdict.explanations[0].message.contains("::1"));
}

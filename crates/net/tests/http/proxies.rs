//! `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`.

use terrane_loopback::{Reply, Server, isolated};
use terrane_net::{Client, ErrorKind, Request};

use crate::{fetch, get, headers, options};

fn request(url: &str) -> Request {
    Request::get(url.parse().unwrap())
}

#[test]
fn https_goes_through_a_tunnel_that_sees_no_token() {
    isolated(|| {
        let server = Server::https(|_| Reply::ok("inside"));
        let tunnel = Reply::tunnel(&server);
        let proxy = Server::http(move |_| tunnel.clone());
        let client = Client::new(options(&[
            ("https_proxy", &format!("user:pass@{}", proxy.host())),
            ("NO_PROXY", "direct.example.test"),
            ("SSL_CERT_FILE", server.ca_file().to_str().unwrap()),
        ]));
        assert_eq!(fetch(&client, request("https://a.example.test/").bearer("token")).unwrap(), "inside");
        assert_eq!(fetch(&client, get(&server, "/")).unwrap(), "inside");
        let direct = fetch(&client, request("https://direct.example.test/")).unwrap_err();
        assert!(direct.kind == ErrorKind::Connect && !direct.to_string().contains("proxy"), "{direct}");

        assert_eq!(proxy.paths(), ["a.example.test:443"]);
        assert_eq!(headers(&proxy, "proxy-authorization"), [Some("Basic dXNlcjpwYXNz".into())]);
        assert_eq!(headers(&proxy, "authorization"), [None]);
        assert_eq!(headers(&server, "proxy-authorization"), [None, None]);
    });
}

#[test]
fn http_is_handed_to_its_proxy_and_failures_name_it() {
    isolated(|| {
        let proxy = Server::http(|it| if it.method == "GET" { Reply::ok(it.path.clone()) } else { Reply::status(407) });
        let url = format!("http://user:secret@{}", proxy.host());
        let client = Client::new(options(&[("HTTP_PROXY", &url), ("HTTPS_PROXY", &url)]));
        assert_eq!(fetch(&client, request("http://a.example.test/b")).unwrap(), "http://a.example.test/b");
        let message = fetch(&client, request("https://a.example.test/")).unwrap_err().to_string();
        assert!(message.contains(&format!("through the proxy {}", proxy.url())), "{message}");
        assert!(message.contains("a.example.test") && !message.contains("secret"), "{message}");
    });
}

#[test]
fn no_proxy_lists_domains_ports_and_ranges() {
    for (except, host, is_direct) in [
        ("", "a.test", false),
        ("", "localhost", true),
        ("", "[::1]", true),
        ("*", "a.test", true),
        ("b.test, A.test", "a.test", true),
        ("a.test", "x.a.test", true),
        ("a.test", "xa.test", false),
        (".a.test", "a.test", false),
        ("*.a.test", "x.a.test", true),
        ("a.test:443", "a.test", true),
        ("a.test:443", "a.test:8443", false),
        ("café.test", "xn--caf-dma.test", true),
        ("192.0.2.0/24", "192.0.2.7", true),
        ("192.0.2.0/24", "192.0.3.7", false),
        ("192.0.2.7:443", "192.0.2.7", true),
        ("2001:db8::1", "[2001:db8::1]", true),
        (",.,:,", "a.test", false),
    ] {
        let proxies = options(&[("HTTPS_PROXY", "proxy.test:3128"), ("no_proxy", except)]).proxies;
        let chosen = proxies.choose(&format!("https://{host}/").parse().unwrap()).unwrap();
        assert_eq!(chosen.is_none(), is_direct, "{except} {host}");
    }
}

#[test]
fn a_bad_setting_is_an_error_and_no_way_round_the_proxy() {
    let proxies = options(&[("HTTPS_PROXY", "ftp://user:secret@proxy.test")]).proxies;
    let error = proxies.choose(&"https://a.test/".parse().unwrap()).unwrap_err();
    assert_eq!(error, "HTTPS_PROXY is not an http, https or socks5 URL");
}

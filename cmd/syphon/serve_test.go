package main

import (
	"strings"
	"testing"
)

func TestServe_RefusesBadFlags(t *testing.T) {
	const oidc = "serve --oidc-client c --oidc-admin g --oidc-issuer "
	for line, want := range map[string]string{
		"serve --listen 0.0.0.0:0":                                      "--tls-cert",
		"serve --listen nowhere":                                        "HOST:PORT",
		"serve --listen 0 --tls-cert c.pem":                             "both",
		"serve --listen 0 --url https://example.com/syphon":             "no path",
		"serve --standby":                                               "--database",
		"serve --allow-read /no/such/folder":                            "not a folder",
		"serve --trusted-proxy proxy":                                   "not an IP address",
		"serve --database postgres://u:hunter2@127.0.0.1:1/db":          "arguments",
		"serve --database postgres://u@127.0.0.1:1/db?password=hunter2": "arguments",
		"serve --database mysql://u:hunter2@127.0.0.1:1/db":             "postgres://",
		"serve --listen 0 --database postgres://u@127.0.0.1:1/db":       "--key-file",
		"serve --webhook-secret hunter2":                                "takes a reference",
		"serve --allow-env SY* --webhook ${env:SY_HOOK}":                "a secret of the server's own",
		"serve --allow-vault kv --webhook ${vault:/kv/own#url}":         "a secret of the server's own",
		"serve --webhook hunter2":                                       "https://",
		"serve --oidc-issuer https://127.0.0.1:1":                       "--oidc-client",
		oidc + "https://127.0.0.1:1 --oidc-secret hunter2":              "takes a reference",
		oidc + "http://login.example":                                   "https://",
		"user link ada":                                                 "start that first",
		"user token ada --role boss":                                    "viewer, operator or admin",
		"demo --listen 0.0.0.0:0":                                       "loopback",
	} {
		var out strings.Builder
		code := execute(t.Context(), append(strings.Fields(line), "--state", t.TempDir()), &out, &out)
		if code != exitUsage || !strings.Contains(out.String(), want) || strings.Contains(out.String(), "hunter2") {
			t.Errorf("%s exited with %d, saying %s; want %q", line, code, &out, want)
		}
	}
}

package main

import (
	"strings"
	"testing"
)

func TestBroker_RefusesBadFlags(t *testing.T) {
	for line, want := range map[string]string{
		"broker":                                        "needs --allow-paths",
		"broker --allow-paths /no/such/folder":          "no such file",
		"broker --listen nowhere":                       "HOST:PORT",
		"broker --trust abc":                            "syphon broker fingerprint",
		"broker --max-rate 0":                           "from 1 to",
		"broker join hunter2":                           "the server's URL",
		"broker join http://127.0.0.1:1 hunter2":        "accepts 1 arg",
		"broker join http://127.0.0.1:1 --code hunter2": "takes a reference",
		"broker join http://127.0.0.1:1 --address a:b":  "--address",
	} {
		var out strings.Builder
		code := execute(t.Context(), append(strings.Fields(line), "--state", t.TempDir()), &out, &out)
		if code != exitUsage || !strings.Contains(out.String(), want) || strings.Contains(out.String(), "hunter2") {
			t.Errorf("%s exited with %d, saying %s; want %q", line, code, &out, want)
		}
	}
}

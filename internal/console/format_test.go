package console

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
)

func TestJSON(t *testing.T) {
	var out strings.Builder
	c := New(&out, func(text string) string {
		if strings.HasPrefix(text, "target pg: ") {
			return strings.ReplaceAll(text, "FILE", `"p" --target pg`)
		}
		return text
	})
	early := c.Log.With("target", "pg")
	if c.terminal = true; c.SetFormat(JSON) != nil || c.SetFormat("xml") == nil {
		t.Fatal("only text and json are formats")
	}
	name := change.Name{Schema: "dbo", Table: "a\nb"}
	early.Warn("stopped", "table", name, "error", errors.New("reload FILE"), "took", time.Second, "password", config.Secret("hunter2"))
	c.Begin("copying", name, 1, 2).End()
	_, _ = fmt.Fprint(c, "one\n\ntwo\n")
	c.Fail("it broke", 1)
	got := regexp.MustCompile(`"time":"[^"]+",`).ReplaceAllString(out.String(), "")
	want := `{"level":"WARN","msg":"stopped","target":"pg","table":"dbo.a\nb","error":"reload \"p\" --target pg","took":"1s","password":"` + fmt.Sprint(config.Secret("x")) + `"}
{"level":"INFO","msg":"copying","table":"dbo.a\nb","rows":1,"of_about":2}
{"level":"INFO","msg":"one"}
{"level":"INFO","msg":"two"}
{"level":"ERROR","msg":"it broke","exit_code":1}
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

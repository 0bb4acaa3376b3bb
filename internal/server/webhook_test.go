package server_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/server"
	"github.com/syphon-cdc/syphon/internal/server/webhook"
)

func TestWebhooks(t *testing.T) {
	t.Parallel()
	var up atomic.Bool
	var heard transcript
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !up.Load() {
			panic(http.ErrAbortHandler)
		}
		body, _ := io.ReadAll(r.Body)
		mac := hmac.New(sha256.New, []byte("shared"))
		mac.Write(body)
		var m webhook.Message
		if err := json.Unmarshal(body, &m); err != nil || r.Header.Get("X-Syphon-Signature") != fmt.Sprintf("sha256=%x", mac.Sum(nil)) || strings.Contains(m.Text, "<") {
			t.Errorf("the webhook got %s, with %v", body, r.Header)
		}
		_, _ = fmt.Fprintln(&heard, m.Event, m.Notification.Severity, m.Notification.Table, m.Notification.Action)
	}))
	defer receiver.Close()
	s := newLab(t, server.Options{Webhooks: []config.Secret{config.Secret(receiver.URL + "/secret-path")}, WebhookSecret: "shared"}).newShop()
	s.run("orders, items", "")
	s.pg(`alter table orders add constraint "<!channel>" check (label <> 'bad')`)
	s.ase("update orders set label = 'bad' where id = 2 insert items values (2, 'nut')")
	s.admin.sees("/pipelines/shop", `"health":"failing"`, "dbo.orders", "id=2")
	s.untilPG("select count(*) from items", "2")
	s.until(func() string {
		if !strings.Contains(s.said.String(), "a webhook has failed") {
			return "no call has been tried"
		}
		return ""
	})

	// Neither the call nor the notification is lost, or doubled, by a restart.
	s.stop()
	s.start()
	s.admin.sees("/pipelines/shop", `"health":"failing"`)
	s.pg(`alter table orders drop constraint "<!channel>"`)
	s.admin.gets(http.StatusOK, "POST /pipelines/shop/resume", "")
	s.admin.sees("/pipelines/shop", `"health":"healthy"`)
	up.Store(true)
	s.until(func() string {
		if got := heard.String(); got != "raised error dbo.orders resume\nresolved error dbo.orders resume\n" {
			return "the webhook has heard " + got
		}
		return ""
	})
	if strings.Contains(s.said.String(), "secret-path") {
		t.Error("the webhook's URL was shown")
	}
}

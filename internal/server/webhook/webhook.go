// Package webhook posts notifications to other systems: at least once, and in order for each.
package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/store"
)

const (
	callTimeout  = 10 * time.Second
	longestPause = 5 * time.Minute
)

// Message is the body of a call.
type Message struct {
	// Event is raised or resolved.
	Event string `json:"event"`
	// Text is one line for a chat, under the name that Slack and Mattermost look for.
	Text string `json:"text"`
	// URL is the pipeline's page.
	URL          string           `json:"url"`
	Notification api.Notification `json:"notification"`
}

// Sender keeps what it has yet to deliver in the store, so that any server can deliver it.
type Sender struct {
	Store *store.Store
	Hooks []config.Secret
	// Secret, if set, signs each body.
	Secret config.Secret
	// URL is the server's own.
	URL string
	Log *slog.Logger
}

// Check refuses a URL that cannot be called. Its error does not quote it.
func Check(hook config.Secret) error {
	if u, err := url.Parse(hook.Reveal()); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("a webhook is a URL that starts with https:// or http://")
	}
	return nil
}

func digest(hook config.Secret) string {
	sum := sha256.Sum256([]byte(hook.Reveal()))
	return hex.EncodeToString(sum[:8])
}

// A chat takes <...> for a link or a mention, and a database's text must stay text.
var chatText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// Send queues the news that a notification has been raised, or resolved.
func (s *Sender) Send(ctx context.Context, n api.Notification) error {
	m := Message{Event: "raised", URL: s.URL + "/#/pipelines/" + url.PathEscape(n.Pipeline), Notification: n}
	news := n.Severity
	if n.Resolved != nil {
		m.Event, news = "resolved", "resolved"
	}
	m.Text = chatText.Replace(fmt.Sprintf("Syphon %s: %s: %s", news, strings.TrimSpace(n.Pipeline+" "+n.Table), n.Message))
	body, err := json.Marshal(m)
	for _, hook := range s.Hooks {
		err = errors.Join(err, s.Store.Enqueue(ctx, digest(hook), body))
	}
	return err
}

// Run delivers until ctx ends.
func (s *Sender) Run(ctx context.Context) {
	var hooks sync.WaitGroup
	for i, hook := range s.Hooks {
		hooks.Go(func() {
			for ctx.Err() == nil {
				if !s.deliverNext(ctx, hook, s.Log.With("webhook", i+1)) {
					select {
					case <-ctx.Done():
					case <-time.After(time.Second):
					}
				}
			}
		})
	}
	hooks.Wait()
}

// deliverNext reports whether it is worth calling again at once.
func (s *Sender) deliverNext(ctx context.Context, hook config.Secret, log *slog.Logger) bool {
	d, err := s.Store.NextDelivery(ctx, digest(hook), 3*callTimeout)
	if err != nil {
		return false // the fleet reports a database that is down
	}
	status, err := s.post(ctx, hook, d)
	switch {
	case err == nil:
	case status == http.StatusBadRequest, status == http.StatusRequestEntityTooLarge, status == http.StatusUnprocessableEntity:
		log.Error("a webhook has refused a notification, which is given up so that later ones get through", "error", err)
	default:
		pause := min(time.Second<<min(d.Attempts-1, 10), longestPause)
		if ctx.Err() == nil {
			log.Warn("a webhook has failed, and will be tried again", "error", err, "in", pause.String())
		}
		_ = s.Store.Postpone(context.WithoutCancel(ctx), d.ID, pause) // or else its hold runs out
		return false
	}
	return s.Store.Delivered(context.WithoutCancel(ctx), d.ID) == nil
}

var client = &http.Client{Timeout: callTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func (s *Sender) post(ctx context.Context, hook config.Secret, d store.Delivery) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.Reveal(), bytes.NewReader(d.Body))
	if err != nil {
		return 0, Check(hook)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Syphon-Delivery", fmt.Sprint(d.ID))
	if s.Secret != "" {
		mac := hmac.New(sha256.New, []byte(s.Secret.Reveal()))
		mac.Write(d.Body)
		request.Header.Set("X-Syphon-Signature", "sha256="+hex.EncodeToString(mac.Sum(nil)))
	}
	reply, err := client.Do(request)
	if fault, ok := errors.AsType[*url.Error](err); ok {
		return 0, fault.Err // without the URL, whose path may be the secret
	}
	_ = reply.Body.Close()
	if reply.StatusCode/100 != 2 {
		err = fmt.Errorf("it answered %d", reply.StatusCode)
	}
	return reply.StatusCode, err
}

package kafka

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/contain"
)

// cluster reaches the brokers.
type cluster struct {
	// name is the brokers of the URL, for messages.
	name     string
	patience time.Duration
	secure   bool
	// options are those that every client has.
	options []kgo.Opt
	// client is for all but producing.
	client *kgo.Client
}

func newCluster(target *config.Target, patience time.Duration) (*cluster, error) {
	k := &target.Kafka
	c := &cluster{name: strings.Join(k.Brokers, ","), patience: patience, secure: target.TLS.Mode != config.TLSOff}
	c.options = []kgo.Opt{
		kgo.SeedBrokers(k.Brokers...), kgo.ClientID("syphon"), kgo.DisableClientMetrics(),
		// The pipeline does the patient retrying, and tells the user of it. These are
		// enough to get past brokers of the URL that are down.
		kgo.RequestRetries(len(k.Brokers) + 2), kgo.RetryBackoffFn(backOff), kgo.MetadataMinAge(100 * time.Millisecond),
	}
	if c.secure {
		secure, err := target.TLS.Load()
		if err != nil {
			return nil, fmt.Errorf("target.tls: %w", err)
		}
		c.options = append(c.options, kgo.DialTLSConfig(secure))
	}
	switch password := k.Password.Reveal(); k.SASL {
	case config.SASLPlain:
		c.options = append(c.options, kgo.SASL(plain.Auth{User: k.User, Pass: password}.AsMechanism()))
	case config.SASLScram256:
		c.options = append(c.options, kgo.SASL(scram.Auth{User: k.User, Pass: password}.AsSha256Mechanism()))
	case config.SASLScram512:
		c.options = append(c.options, kgo.SASL(scram.Auth{User: k.User, Pass: password}.AsSha512Mechanism()))
	}
	var err error
	c.client, err = kgo.NewClient(c.options...)
	return c, err
}

// within gives up on a call once the cluster's patience or ctx has ended. The client
// cannot be left to do that, since it heeds no context while it opens a connection.
func within[T any](ctx context.Context, c *cluster, call func(context.Context) (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	bounded, cancel := context.WithTimeout(ctx, c.patience)
	defer cancel()
	done := make(chan result, 1)
	go func() {
		var r result
		r.err = contain.Call(ctx, func() (err error) {
			r.value, err = call(bounded)
			return err
		})
		done <- r
	}()
	var r result
	select {
	case r = <-done:
	case <-bounded.Done():
		r.err = bounded.Err()
	}
	if r.err != nil && ctx.Err() != nil {
		return r.value, ctx.Err()
	}
	return r.value, c.explain(r.err)
}

// ask sends one request. Codes within the response are left to the caller.
func ask[R kmsg.Response](ctx context.Context, c *cluster, to kmsg.Requestor, request kmsg.Request) (R, error) {
	return within(ctx, c, func(ctx context.Context) (R, error) {
		response, err := to.Request(ctx, request)
		typed, _ := response.(R)
		return typed, err
	})
}

// persist repeats work, while again accepts its error and the cluster's patience lasts.
func (c *cluster) persist(ctx context.Context, again func(error) bool, work func() error) error {
	deadline := time.Now().Add(c.patience)
	for failures := 1; ; failures++ {
		err := work()
		if err == nil || !again(err) || time.Now().After(deadline) {
			return err
		}
		if err := sleep(ctx, backOff(failures)); err != nil {
			return err
		}
	}
}

// backOff has much jitter, so that commands which displace each other soon stop doing so.
func backOff(failures int) time.Duration {
	wait := min(10*time.Millisecond<<min(failures, 10), time.Second)
	return wait/4 + rand.N(wait)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

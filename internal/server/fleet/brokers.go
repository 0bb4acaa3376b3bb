package fleet

import (
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/syphon-cdc/syphon/internal/broker"
	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/server/api"
)

// approvalLife is how long an approval is relied on before the store is asked again. A host
// that cannot ask uses no broker, since it would not hear of a revocation.
const approvalLife = time.Second

// Dial is a broker.Dialer for the approved brokers. A document's fingerprint does not count.
func (l *Loader) Dial(source *config.Source) (broker.Devices, error) {
	var peer broker.Peer
	var asked time.Time
	return broker.NewClient(func(ctx context.Context) (broker.Peer, error) {
		if time.Since(asked) < approvalLife {
			return peer, nil
		}
		began := time.Now()
		all, err := l.Store.Brokers(ctx)
		if err != nil {
			return broker.Peer{}, change.Transient(fmt.Errorf("the broker's approval cannot be confirmed: %w", err))
		}
		b, err := chooseBroker(all, source)
		if err != nil {
			return broker.Peer{}, err
		}
		if host, _, _ := net.SplitHostPort(b.Address); l.refuses(host) {
			return broker.Peer{}, fmt.Errorf("this server does not let a pipeline connect to the broker at %s; give its host to --allow-host", b.Address)
		}
		fingerprint, err := broker.ParseFingerprint(b.Fingerprint)
		if err != nil {
			return broker.Peer{}, fmt.Errorf("the stored broker at %s is damaged: %w; remove it, and join it again", b.Address, err)
		}
		peer, asked = broker.Peer{Address: b.Address, Fingerprint: fingerprint, Self: l.Identity, Joined: true}, began
		return peer, nil
	}), nil
}

// chooseBroker keeps a broker to the sources that it was approved for. A source names the pages
// to read, and is sent the keys that they hold, so a false one could have any file read out to it.
//
// What an admin's approval would mend is transient, so that the pipeline then goes on by itself.
func chooseBroker(all []api.Broker, source *config.Source) (api.Broker, error) {
	address, err := broker.AddressOf(source)
	if err != nil {
		return api.Broker{}, err
	}
	// What does not parse is empty, and matches nothing.
	host, _ := broker.ParseAddress(source.Endpoint.Host, "")
	server, _ := broker.ParseAddress(source.Endpoint.Addr(), "")
	named := source.LogScan.Broker.Address != ""
	var approved []api.Broker
	why := fmt.Errorf("no broker is approved for the source %s; an admin can add one on the Brokers page, or mark the tables so that none is needed", server)
	for _, b := range all {
		switch serves := slices.Contains(b.Sources, host) || slices.Contains(b.Sources, server); {
		case named && b.Address != address:
		case serves && b.State == api.BrokerApproved:
			approved = append(approved, b)
		case serves:
			why = fmt.Errorf("the broker at %s is %s; an admin can approve it on the Brokers page", b.Address, b.State)
		case b.Address == address:
			why = fmt.Errorf("the broker at %s is not approved for the source %s; an admin can add that to its sources on the Brokers page", b.Address, server)
		}
	}
	if len(approved) == 0 {
		if named {
			why = fmt.Errorf("source.logscan.broker.address is %s: %w", address, why)
		}
		return api.Broker{}, change.Transient(why)
	}
	if len(approved) > 1 {
		return api.Broker{}, fmt.Errorf("several brokers are approved for the source %s; set source.logscan.broker.address to %s or %s", server, approved[0].Address, approved[1].Address)
	}
	return approved[0], nil
}

package api

import "time"

// BrokerState says whether pipelines may use a broker.
type BrokerState string

// The states of a broker.
const (
	BrokerPending  BrokerState = "pending"
	BrokerApproved BrokerState = "approved"
	BrokerRevoked  BrokerState = "revoked"
)

// Broker is a `syphon broker` that has joined.
type Broker struct {
	Fingerprint string      `json:"fingerprint" doc:"Also its ID."`
	State       BrokerState `json:"state" enum:"pending,approved,revoked"`
	Address     string      `json:"address" doc:"Where the servers call it."`
	Sources     []string    `json:"sources" doc:"Only a pipeline whose source is one of these may use it: each a host, or HOST:PORT."`
	Joined      time.Time   `json:"joined"`
	JoinedFrom  string      `json:"joined_from" doc:"The address that it called from."`
}

// Approval leaves alone what it does not have.
type Approval struct {
	Address string   `json:"address,omitempty" maxLength:"300"`
	Sources []string `json:"sources,omitempty" maxItems:"64" doc:"At first, the host of the address that it joined with."`
}

// JoinCode lets one broker join, once.
type JoinCode struct {
	Code    string    `json:"code" doc:"It is given only now."`
	URL     string    `json:"url" doc:"The argument of syphon broker join."`
	Expires time.Time `json:"expires"`
}

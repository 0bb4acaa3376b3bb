package server

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/broker"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/store"
)

const joinCodeLife = time.Hour

func (s *Server) loadIdentity(ctx context.Context) error {
	key, err := s.store.Identity(ctx, broker.NewKey())
	if err == nil {
		s.identity, err = broker.ParseIdentity(key)
	}
	return err
}

func (s *Server) listBrokers(ctx context.Context, _ *none) ([]api.Broker, error) {
	return s.store.Brokers(ctx)
}

func (s *Server) createJoinCode(ctx context.Context, _ *none) (api.JoinCode, error) {
	code, ticket := s.identity.NewCode()
	issued, err := s.store.Issue(ctx, store.Grant{Kind: store.Join, User: callOf(ctx).Name, Role: api.Admin, Life: joinCodeLife, Secret: ticket})
	if err != nil {
		return api.JoinCode{}, err
	}
	return api.JoinCode{Code: code, URL: s.URL, Expires: *issued.Expires}, nil
}

// joinBroker shares the limits of signing in. The audit log has it under the admin who made the code.
func (s *Server) joinBroker(ctx context.Context, in *with[*broker.Application]) (admission broker.Admission, err error) {
	application := cmp.Or(in.Body, &broker.Application{})
	err = s.attempt(ctx, "", func() error {
		joining, err := s.redeem(ctx, application)
		if err != nil {
			if !errors.Is(err, store.ErrUnavailable) {
				_, _ = s.record(ctx, "join-broker", s.problemOf(err).Status) // it is refused either way
			}
			return err
		}
		if _, err := s.record(ctx, "join-broker", http.StatusOK); err != nil {
			return err
		}
		joined, err := s.store.JoinBroker(ctx, joining)
		admission = s.identity.Admit(application, joined.State == api.BrokerApproved, joined.Address)
		return err
	})
	return admission, err
}

// redeem uses up the code, unless the application is at fault.
func (s *Server) redeem(ctx context.Context, a *broker.Application) (api.Broker, error) {
	refusal := problem(http.StatusUnauthorized, "the join code is wrong, has been used or has expired; have an admin make another on the Brokers page")
	applicant, genuine := a.Verify()
	if !genuine {
		return api.Broker{}, refusal
	}
	c := callOf(ctx)
	c.subject = applicant.String()
	code, err := s.store.Bearer(ctx, store.Join, a.Ticket)
	if errors.Is(err, store.ErrNotFound) || err == nil && !code.Role.Includes(api.Admin) {
		return api.Broker{}, refusal
	} else if err != nil {
		return api.Broker{}, err
	}
	c.Name = code.Name
	address, err := broker.ParseAddress(a.Address, broker.Port)
	if err != nil {
		return api.Broker{}, problem(http.StatusUnprocessableEntity, "address: %v; give another with --address", err)
	}
	note(ctx, "as %s", address)
	if err = s.store.Revoke(ctx, store.Join, code.ID, ""); errors.Is(err, store.ErrNotFound) {
		err = refusal
	}
	host, _, _ := net.SplitHostPort(address)
	return api.Broker{Fingerprint: applicant.String(), Address: address, Sources: []string{host}, JoinedFrom: c.address.String()}, err
}

// brokerID takes any spelling of a fingerprint.
func brokerID(text string) string {
	if fingerprint, err := broker.ParseFingerprint(text); err == nil {
		return fingerprint.String()
	}
	return text
}

type approving struct {
	ID   string `path:"id" maxLength:"256"`
	Body *api.Approval
}

func (s *Server) approveBroker(ctx context.Context, in *approving) (api.Broker, error) {
	b, err := s.store.Broker(ctx, brokerID(in.ID))
	if err != nil {
		return b, unknown(err, "broker", in.ID)
	}
	approval := cmp.Or(in.Body, &api.Approval{})
	if b.Address, err = broker.ParseAddress(cmp.Or(approval.Address, b.Address), broker.Port); err != nil {
		return b, problem(http.StatusUnprocessableEntity, "address: %v", err)
	}
	if len(approval.Sources) > 0 {
		b.Sources = approval.Sources
	}
	for i, source := range b.Sources {
		if b.Sources[i], err = broker.ParseAddress(source, ""); err != nil {
			return b, problem(http.StatusUnprocessableEntity, "sources: %v; write it as the source's URL has it", err)
		}
	}
	note(ctx, "at %s, for %s", b.Address, strings.Join(b.Sources, " "))
	approved, err := s.store.ApproveBroker(ctx, b)
	if errors.Is(err, store.ErrConflict) {
		err = problem(http.StatusConflict, "another broker is approved at %s; revoke it first, or give this one another address", b.Address)
	}
	return approved, err
}

func (s *Server) revokeBroker(ctx context.Context, in *identified) (api.Broker, error) {
	b, err := s.store.RevokeBroker(ctx, brokerID(in.ID))
	return b, unknown(err, "broker", in.ID)
}

func (s *Server) removeBroker(ctx context.Context, in *identified) error {
	return unknown(s.store.RemoveBroker(ctx, brokerID(in.ID)), "broker", in.ID)
}

package server

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/monitor"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/fleet"
	"github.com/syphon-cdc/syphon/internal/server/store"
)

// These routes read what the holders have reported, and so ask no source or target.

func (s *Server) getServer(ctx context.Context, _ *none) (api.Server, error) {
	about := api.Server{Version: s.Version, Name: s.Name, Shared: s.store.Shared(), Hosts: []api.Host{}}
	hosts, err := s.store.Hosts(ctx)
	if err != nil {
		return about, err
	}
	leases, err := s.store.Leases(ctx)
	held := map[string]int{}
	for _, l := range leases {
		held[l.Holder]++
	}
	for _, h := range hosts {
		about.Hosts = append(about.Hosts, api.Host{Name: h.Name, Standby: h.Standby, Pipelines: held[h.ID]})
	}
	return about, err
}

func (s *Server) listPipelines(ctx context.Context, _ *none) ([]api.Pipeline, error) {
	entries, err := s.store.Entries(ctx, "")
	all := make([]api.Pipeline, len(entries))
	for i, e := range entries {
		all[i] = fleet.Describe(e)
	}
	return all, err
}

func (s *Server) getPipeline(ctx context.Context, in *named) (api.Pipeline, error) {
	entries, err := s.store.Entries(ctx, in.Name)
	if err != nil || len(entries) == 0 {
		return api.Pipeline{}, unknown(cmp.Or(err, store.ErrNotFound), "pipeline", in.Name)
	}
	return fleet.Describe(entries[0]), nil
}

type tablesPage struct {
	Name   string `path:"name" maxLength:"256"`
	Search string `query:"search" maxLength:"256" doc:"A part of the name, in any letter case."`
	State  string `query:"state" enum:"new,reloading,copying,copied,catching_up,following,repairing,cut_over,retrying,paused,stopped,removed,unknown"`
	Target string `query:"target" maxLength:"256"`
	Offset int    `query:"offset" minimum:"0"`
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}

func (s *Server) listTables(ctx context.Context, in *tablesPage) (api.Tables, error) {
	if _, err := s.getPipeline(ctx, &named{in.Name}); err != nil {
		return api.Tables{}, err
	}
	tables, err := s.store.Tables(ctx, in.Name)
	search := strings.ToLower(strings.TrimSpace(in.Search))
	tables = slices.DeleteFunc(tables, func(t api.Table) bool {
		return !strings.Contains(strings.ToLower(t.Table.Table), search) || in.State != "" && string(t.State) != in.State || in.Target != "" && !strings.EqualFold(t.Target, in.Target)
	})
	slices.SortStableFunc(tables, func(a, b api.Table) int {
		return cmp.Or(cmp.Compare(urgency(b), urgency(a)), strings.Compare(a.Table.Table, b.Table.Table))
	})
	page := tables[min(in.Offset, len(tables)):]
	return api.Tables{Total: len(tables), Tables: append([]api.Table{}, page[:min(in.Limit, len(page))]...)}, err
}

func urgency(t api.Table) int {
	switch {
	case t.State == pipeline.StateStopped:
		return 3
	case t.Error != "" || t.Warning != "":
		return 2
	case t.State == pipeline.StateCopying:
		return 1
	}
	return 0
}

type samplesPage struct {
	Name    string `path:"name" maxLength:"256"`
	Minutes int    `query:"minutes" minimum:"1" maximum:"60" default:"15"`
}

func (s *Server) listSamples(ctx context.Context, in *samplesPage) ([]api.Sample, error) {
	if _, err := s.getPipeline(ctx, &named{in.Name}); err != nil {
		return nil, err
	}
	return s.store.Samples(ctx, in.Name, time.Duration(in.Minutes)*time.Minute)
}

type notificationsPage struct {
	Pipeline string `query:"pipeline" maxLength:"256"`
	Open     bool   `query:"open" doc:"Only those that have not been resolved."`
}

func (s *Server) listNotifications(ctx context.Context, in *notificationsPage) ([]api.Notification, error) {
	stored, err := s.store.Notifications(ctx, in.Pipeline, in.Open, 200)
	all := make([]api.Notification, len(stored))
	for i, n := range stored {
		all[i] = n.Notification
	}
	return all, err
}

type tailPage struct {
	Name  string `path:"name" maxLength:"256"`
	Table string `query:"table" maxLength:"600" doc:"As owner.name; by default all."`
	After int64  `query:"after" doc:"The seq of the last change that the caller has."`
}

func (s *Server) tail(ctx context.Context, in *tailPage) ([]monitor.Event, error) {
	events, err := s.store.Tail(ctx, store.Tail{Pipeline: in.Name, Table: in.Table})
	events = slices.DeleteFunc(events, func(e monitor.Event) bool { return e.Seq <= in.After })
	return append([]monitor.Event{}, events...), unknown(err, "pipeline", in.Name)
}

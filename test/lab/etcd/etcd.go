// Package etcd runs a throwaway single-member etcd. It is embedded because the
// packaged versions are too old for the API server's streaming lists.
//
// It is slow to compile with the race detector: run it as a child process
// rather than importing it into tests.
package etcd

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
)

// Run serves on loopback until ctx ends. args are --data-dir and --port, as
// the controlplane package passes them.
func Run(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("etcd", flag.ContinueOnError)
	dataDir := flags.String("data-dir", "", "directory for the database")
	port := flags.Int("port", 0, "loopback port for clients")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *dataDir == "" || *port == 0 {
		return errors.New("--data-dir and --port are required")
	}

	cfg := embed.NewConfig()
	cfg.Dir = *dataDir
	cfg.ListenClientUrls = loopback(*port)
	cfg.AdvertiseClientUrls = cfg.ListenClientUrls
	cfg.ListenPeerUrls = loopback(0) // there are no peers to find it
	cfg.UnsafeNoFsync = true
	cfg.EnableGRPCGateway = false
	cfg.LogLevel = "warn"
	cfg.WarningApplyDuration = time.Second
	cfg.WatchProgressNotifyInterval = 5 * time.Second
	// Even a lone member waits for an election before it serves.
	cfg.TickMs, cfg.ElectionMs = 20, 100

	server, err := embed.StartEtcd(cfg)
	if err != nil {
		return fmt.Errorf("start etcd: %w", err)
	}
	defer server.Close()
	select {
	case <-ctx.Done():
		return nil
	case <-server.Server.StopNotify():
		return errors.New("etcd stopped by itself")
	case err := <-server.Err():
		return fmt.Errorf("serve etcd: %w", err)
	}
}

func loopback(port int) []url.URL {
	return []url.URL{{Scheme: "http", Host: net.JoinHostPort("127.0.0.1", strconv.Itoa(port))}}
}

package cluster

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
)

// network is two ranges of loopback addresses that no other cluster on this machine uses: one for
// Services, and the next one for processes. With an address each, servers keep their usual ports.
type network struct {
	second, third int
	hosts         atomic.Int32
}

// claimNetwork holds a port in the range until t ends, which is how other clusters know that it is taken.
func claimNetwork(t T) *network {
	t.Helper()
	var err error
	for range 20 {
		n := &network{second: 1 + rand.IntN(250), third: 2 * rand.IntN(127)}
		var claim net.Listener
		if claim, err = new(net.ListenConfig).Listen(t.Context(), "tcp", hostPort(n.nextHost(), 20000)); err == nil {
			t.Cleanup(func() { claim.Close() })
			return n
		}
	}
	t.Fatalf("the test cluster needs all of 127.0.0.0/8 on loopback, as Linux has it: %v", err)
	return nil
}

func (n *network) serviceRange() string { return fmt.Sprintf("127.%d.%d.0/24", n.second, n.third) }

func (n *network) nextHost() string {
	return fmt.Sprintf("127.%d.%d.%d", n.second, n.third+1, n.hosts.Add(1))
}

// NewAddress is a loopback IP address that nothing else uses.
func (c *Cluster) NewAddress() string { return c.network.nextHost() }

func hostPort(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }

package handmade_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/internal/breakglass/handmade"
)

// slowCluster has three kinds, and notes how they are listed.
type slowCluster struct {
	client.Reader
	discovery.ServerResourcesInterface

	mutex               sync.Mutex
	running, mostAtOnce int
	asked               []string
}

func (*slowCluster) ServerPreferredNamespacedResources() ([]*metav1.APIResourceList, error) {
	group := &metav1.APIResourceList{GroupVersion: "v1"}
	for _, kind := range []string{"ConfigMap", "Pod", "Secret"} {
		group.APIResources = append(group.APIResources, metav1.APIResource{Kind: kind, Verbs: []string{"list", "create"}})
	}
	return []*metav1.APIResourceList{group}, nil
}

func (c *slowCluster) List(_ context.Context, list client.ObjectList, options ...client.ListOption) error {
	all := (&client.ListOptions{}).ApplyOptions(options)
	c.mutex.Lock()
	c.running++
	c.mostAtOnce = max(c.mostAtOnce, c.running)
	c.asked = append(c.asked, all.Namespace+"/"+list.GetObjectKind().GroupVersionKind().Kind+"@"+all.AsListOptions().ResourceVersion)
	c.mutex.Unlock()

	time.Sleep(time.Second)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.running--
	return nil
}

func TestTheGuardsSearchLeavesRoomForOtherClients(t *testing.T) {
	for name, test := range map[string]struct {
		finder handmade.Finder
		atOnce int
		asked  []string
	}{
		"the plugin":              {handmade.Finder{}, 3, []string{"shop/ConfigMapList@", "shop/PodList@", "shop/SecretList@"}},
		"the guard, in a window":  {handmade.Finder{ForGuard: true, MayLag: true}, 1, []string{"shop/ConfigMapList@0", "shop/PodList@0"}},
		"the guard's last search": {handmade.Finder{ForGuard: true}, 1, []string{"shop/ConfigMapList@", "shop/PodList@"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cluster := &slowCluster{}
				test.finder.Cluster, test.finder.Discovery = cluster, cluster
				if _, err := test.finder.In(t.Context(), "shop"); err != nil {
					t.Fatal(err)
				}
				if slices.Sort(cluster.asked); cluster.mostAtOnce != test.atOnce || !slices.Equal(cluster.asked, test.asked) {
					t.Errorf("it listed %q, %d at once; want %q, %d at once", cluster.asked, cluster.mostAtOnce, test.asked, test.atOnce)
				}
			})
		})
	}
}

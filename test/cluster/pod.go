package cluster

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// pod does the kubelet's part for a template with one container: identity, environment and volumes.
type pod struct {
	cluster       *Cluster
	name, address string
	labels        labels.Set
	spec          corev1.PodSpec
	account       *User

	mu        sync.Mutex
	projected map[string]map[string][]byte
}

func newPod(t T, c *Cluster, template *corev1.PodTemplateSpec) *pod {
	t.Helper()
	// The Pod object only gives the token something to be bound to. With labels, a ReplicaSet would adopt it.
	object := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: GuardNamespace, GenerateName: GuardName + "-"}, Spec: *template.Spec.DeepCopy()}
	account := c.inPod(t, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: GuardNamespace, Name: template.Spec.ServiceAccountName}}, object)
	return &pod{
		cluster: c, name: object.Name, address: c.NewAddress(), labels: template.Labels, spec: template.Spec,
		account: account, projected: map[string]map[string][]byte{},
	}
}

func (p *pod) container() *corev1.Container { return &p.spec.Containers[0] }

func (p *pod) selectedBy(service *corev1.Service) bool {
	return labels.SelectorFromSet(service.Spec.Selector).Matches(p.labels)
}

func (p *pod) endpoint(port intstr.IntOrString) string {
	number := port.IntVal
	for _, named := range p.container().Ports {
		if port.Type == intstr.String && named.Name == port.StrVal {
			number = named.ContainerPort
		}
	}
	return hostPort(p.address, number)
}

var variableReference = regexp.MustCompile(`\$\(\w+\)`)

// commandLine is the container's own, but for where it listens and where its volumes are.
func (p *pod) commandLine(t T) (env, args []string) {
	t.Helper()
	variables := map[string]string{"KUBECONFIG": p.account.Kubeconfig, "HOSTNAME": p.name}
	for _, variable := range p.container().Env {
		value, err := p.valueOf(variable)
		Must(t, err)
		variables[variable.Name] = value
	}
	if _, declared := variables["BIND_ADDRESS"]; !declared {
		t.Fatalf("the Deployment does not declare BIND_ADDRESS, so the guard would listen beyond loopback")
	}
	variables["BIND_ADDRESS"] = p.address
	for name, value := range variables {
		env = append(env, name+"="+value)
	}

	for _, arg := range p.container().Args {
		arg = variableReference.ReplaceAllStringFunc(arg, func(reference string) string {
			if value, declared := variables[strings.Trim(reference, "$()")]; declared {
				return value
			}
			return reference
		})
		for _, mount := range p.container().VolumeMounts {
			arg = strings.Replace(arg, "="+mount.MountPath, "="+p.volumePath(mount.Name), 1)
		}
		args = append(args, arg)
	}
	return env, args
}

func (p *pod) valueOf(variable corev1.EnvVar) (string, error) {
	from := variable.ValueFrom
	switch {
	case from == nil:
		return variable.Value, nil
	case from.ResourceFieldRef != nil && from.ResourceFieldRef.Resource == "limits.memory":
		return strconv.FormatInt(p.container().Resources.Limits.Memory().Value(), 10), nil
	case from.FieldRef != nil:
		fields := map[string]string{"metadata.name": p.name, "metadata.namespace": GuardNamespace, "status.podIP": p.address}
		if value, known := fields[from.FieldRef.FieldPath]; known {
			return value, nil
		}
	}
	return "", fmt.Errorf("the stand-in for the kubelet cannot fill in the variable %s", variable.Name)
}

func (p *pod) volumePath(name string) string { return filepath.Join(p.cluster.Dir, p.name, name) }

func (p *pod) projectVolumes(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range p.spec.Volumes {
		volume := &p.spec.Volumes[i]
		files, err := p.filesOf(ctx, volume)
		if err != nil {
			return err
		}
		if reflect.DeepEqual(files, p.projected[volume.Name]) {
			continue
		}
		if err := swapIn(p.volumePath(volume.Name), files); err != nil {
			return err
		}
		p.projected[volume.Name] = files
	}
	return nil
}

func (p *pod) filesOf(ctx context.Context, volume *corev1.Volume) (map[string][]byte, error) {
	files := map[string][]byte{}
	switch {
	case volume.ConfigMap != nil:
		configMap := &corev1.ConfigMap{}
		err := p.cluster.Client.Get(ctx, client.ObjectKey{Namespace: GuardNamespace, Name: volume.ConfigMap.Name}, configMap)
		for name, text := range configMap.Data {
			files[name] = []byte(text)
		}
		return files, err
	case volume.Secret != nil:
		secret := &corev1.Secret{}
		err := p.cluster.Client.Get(ctx, client.ObjectKey{Namespace: GuardNamespace, Name: volume.Secret.SecretName}, secret)
		maps.Copy(files, secret.Data)
		return files, err
	default:
		return nil, fmt.Errorf("the stand-in for the kubelet cannot mount the volume %s", volume.Name)
	}
}

// swapIn changes all files at once, as the kubelet does: each is a link through ..data, which is replaced.
func swapIn(dir string, files map[string][]byte) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	version, err := os.MkdirTemp(dir, "..version-")
	if err != nil {
		return err
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(version, name), content, 0o600); err != nil {
			return err
		}
		if err := os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)); err != nil && !os.IsExist(err) {
			return err
		}
	}
	if err := os.Symlink(filepath.Base(version), filepath.Join(dir, "..next")); err != nil {
		return err
	}
	return os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data"))
}

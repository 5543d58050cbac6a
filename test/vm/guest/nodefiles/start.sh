#!/bin/sh
# Starts the node. The guest's init runs this on every boot, as /etc/rc.local.
set -e
# shellcheck source=/dev/null
. /etc/kubernetes/node.env
# Memory is cheap here, and collecting it is not.
export GOGC=400

# supervise keeps a program running. Its log goes to the host, and its id to /run/NAME.pid.
supervise() {
	while :; do
		"$@" &
		echo $! >"/run/$1.pid"
		wait $! || sleep 1
	done </dev/null >>"$SHARED/$1.log" 2>&1 &
}

echo "$NODE_NAME" >/proc/sys/kernel/hostname
supervise containerd

# In place of kube-proxy, for the one Service that pods need.
ip route add "$SERVICE_IP" dev mgmt0
for chain in OUTPUT PREROUTING; do
	iptables -t nat -A $chain -p tcp -d "$SERVICE_IP" -j DNAT --to-destination "$API_SERVER"
done
iptables -t nat -A POSTROUTING -o mgmt0 -s 10.244.0.0/24 -j MASQUERADE

timeout 120 sh -c 'until [ -S /run/containerd/containerd.sock ]; do sleep 0.2; done'
for archive in "$SHARED"/node/*.tar; do
	imported=/var/lib/imported-images/${archive##*/}
	[ -e "$imported" ] || ctr -n k8s.io images import "$archive"
	: >"$imported"
done

supervise kubelet --config /etc/kubernetes/kubelet.yaml --kubeconfig /etc/kubernetes/kubeconfig --node-ip 10.0.2.15 \
	--housekeeping-interval 10m

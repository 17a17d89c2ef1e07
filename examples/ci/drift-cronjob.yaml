# Runs `sadopt diff` and `sadopt audit` every hour. A drift or a finding fails the Job, which is the
# thing to alert on.
#
# Set the image and the repository's address, and give each namespace with declared Secrets a
# Role and RoleBinding like those below. The Secret `sadopt-drift` holds `age-key`, for this
# environment only, and `git-credentials` (one line: https://USER:TOKEN@HOST).
apiVersion: v1
kind: ServiceAccount
metadata: { name: sadopt-drift, namespace: sadopt }
---
# The UID of kube-system tells sadopt that this is the environment's cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: sadopt-identify }
rules:
  - { apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: sadopt-identify }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sadopt-identify }
subjects:
  - { kind: ServiceAccount, name: sadopt-drift, namespace: sadopt }
---
# `get` on the declared names is enough for Secrets. The other rules let `audit` see what refers to
# them. With `list` on Secrets, it would also check those that are not declared.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: sadopt-drift, namespace: proc }
rules:
  - { apiGroups: [""], resources: [secrets], resourceNames: [app-settings, checklists-kafka-secret], verbs: [get] }
  - { apiGroups: [""], resources: [pods, serviceaccounts], verbs: [list] }
  - { apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [list] }
  - { apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list] }
  - { apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: sadopt-drift, namespace: proc }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: sadopt-drift }
subjects:
  - { kind: ServiceAccount, name: sadopt-drift, namespace: sadopt }
---
apiVersion: batch/v1
kind: CronJob
metadata: { name: sadopt-drift, namespace: sadopt }
spec:
  schedule: "17 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 600
      template:
        spec:
          serviceAccountName: sadopt-drift
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            fsGroup: 65532
            seccompProfile: { type: RuntimeDefault }
          initContainers:
            - name: clone
              image: registry.example.test/sadopt:0.2.0
              # The whole history, which shows `audit` the readers who were removed.
              command: [git, -c, credential.helper=store --file=/keys/git-credentials, clone, --single-branch]
              args: ["https://git.example.test/platform/infrastructure.git", /work/repository]
              securityContext: &locked-down
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
              volumeMounts: &mounts
                - { name: work, mountPath: /work }
                - { name: keys, mountPath: /keys, readOnly: true }
          containers:
            - name: diff
              image: registry.example.test/sadopt:0.2.0
              command: [sadopt, -C, /work/repository, diff, --in-cluster, --env, stage]
              env: &key
                - { name: SOPS_AGE_KEY_FILE, value: /keys/age-key }
              resources: &resources
                requests: { cpu: 50m, memory: 64Mi }
                limits: { memory: 512Mi }
              securityContext: *locked-down
              volumeMounts: *mounts
            - name: audit
              image: registry.example.test/sadopt:0.2.0
              command: [sadopt, -C, /work/repository, audit, --in-cluster, --env, stage]
              env: *key
              resources: *resources
              securityContext: *locked-down
              volumeMounts: *mounts
          volumes:
            - { name: work, emptyDir: {} }
            - { name: keys, secret: { secretName: sadopt-drift, defaultMode: 0440 } }

# Drafts a message for what is staged, in the style of the latest commits. One model call, and nothing is changed.
steps:
  - id: staged
    tool: git.git_diff_staged
    args:
      repo_path: .
  - id: log
    tool: git.git_log
    args:
      repo_path: .
      max_count: 5
  - id: message
    task: Write a commit message for the staged changes, in the style of the earlier ones.
    after: [staged, log]

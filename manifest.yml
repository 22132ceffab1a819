display_information:
  name: Backsoon
  description: Answers now, and comes back to the thread when it said it would.
  background_color: "#1f3a5f"
features:
  bot_user:
    display_name: Backsoon
    always_online: true
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  slash_commands:
    - command: /backsoon
      description: See what Backsoon is waiting on, and tune its trust
      usage_hint: help | tasks | pending | why ID | trust
      should_escape: true
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - channels:history
      - channels:read
      - chat:write
      - commands
      - files:read
      - groups:history
      - groups:read
      - im:history
      - im:read
      - im:write
      - mpim:history
      - mpim:read
      - reactions:read
      - reactions:write
      - users:read
settings:
  event_subscriptions:
    bot_events:
      - app_home_opened
      - app_mention
      - channel_archive
      - channel_deleted
      - channel_id_changed
      - channel_left
      - channel_shared
      - group_archive
      - group_deleted
      - group_left
      - member_joined_channel
      - member_left_channel
      - message.channels
      - message.groups
      - message.im
      - message.mpim
      - reaction_added
      - user_change
  interactivity:
    is_enabled: true
  socket_mode_enabled: true
  org_deploy_enabled: false
  token_rotation_enabled: false

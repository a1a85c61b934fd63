from django.contrib.auth.views import LogoutView
from django.urls import path

from frontend.views import account, imports, jobs, registry

urlpatterns = [
    path("", jobs.job_list, name="jobs"),
    path("jobs/new/", imports.new_import, name="new-import"),
    path("jobs/<int:pk>/", jobs.job_page, name="job"),
    path("jobs/<int:pk>/log/", jobs.download_log, name="download-log"),
    path("jobs/<int:pk>/settings/", jobs.download_settings, name="download-settings"),
    path("jobs/<int:pk>/pause/", jobs.pause, name="pause-job"),
    path("jobs/<int:pk>/resume/", jobs.resume, name="resume-job"),
    path("jobs/<int:pk>/cancel/", jobs.cancel, name="cancel-job"),
    path("jobs/<int:pk>/clone/", imports.clone_job, name="clone-job"),
    path("configs/", imports.config_list, name="configs"),
    path("configs/<int:pk>/", imports.edit_config, name="edit-config"),
    path("configs/<int:pk>/use/", imports.use_config, name="use-config"),
    path("configs/<int:pk>/delete/", imports.delete_config, name="delete-config"),
    path("connections/", registry.connection_list, name="connections"),
    path("connections/new/", registry.edit_connection, name="new-connection"),
    path("connections/<int:pk>/", registry.edit_connection, name="edit-connection"),
    path("connections/<int:pk>/delete/", registry.delete_connection, name="delete-connection"),
    path("storages/", registry.storage_list, name="storages"),
    path("storages/new/", registry.edit_storage, name="new-storage"),
    path("storages/<int:pk>/", registry.edit_storage, name="edit-storage"),
    path("storages/<int:pk>/delete/", registry.delete_storage, name="delete-storage"),
    path("users/", registry.user_list, name="users"),
    path("users/new/", registry.edit_user, name="new-user"),
    path("users/<int:pk>/", registry.edit_user, name="edit-user"),
    path("tokens/", account.token_list, name="tokens"),
    path("tokens/<int:pk>/delete/", account.delete_token, name="delete-token"),
    path("password/", account.change_password, name="change-password"),
    path("login/", account.sign_in, name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
]
